input: [1152, 17, 17]
params: {width: 64}
blocks:
  block_b:
    params: {scale: 0.1}
    layers:
      - residual:
          scale: $scale
          layers:
            - conv: {out: 128, kernel: [1, 7], padding: half}
            - conv: 1154
layers:
  - block_b: {repeat: 20}
  - Conv2d: {out_channels: 8, kernel_size: 3, strid: 2}
  - rellu
  - conv: {out: $widht}
  - conv: {out: $width / 3, bias: no, padding: samee}
  - concat: [conv: {out: 8, kernel: 3}, conv: 8]
  - linear: 10
