input: [3, 32, 32]
blocks:
  basic:
    params: {width: ~, stride: 1}
    layers:
      residual:
        - conv: {out: $width, kernel: 3, stride: $stride, padding: 1}
        - conv: {out: $width, kernel: 3, padding: 1}
layers:
  - conv: 16
  - basic: {width: 16, repeat: 2}
  - basic: {width: 32, stride: 2}
  - basic: {width: 0}
  - basic
