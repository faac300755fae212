input: [192, 35, 35]
blocks:
  conv_bn:
    params: {out: ~, kernel: 1, padding: 0}
    layers: [conv: {out: $out, kernel: $kernel, padding: $padding, bias: false}, batch_norm]
layers:
  - concat:
      - conv_bn: 96
      - - conv_bn: 48
        - conv_bn: {out: 64, kernel: [1, 7]}
        - conv_bn: {out: 64, kernel: [7, 1], padding: [3, 0]}
      - [conv_bn: 64, conv_bn: {out: 96, kernel: 3, padding: 1}]
      - avg_pool: {kernel: 3, stride: 1, padding: 1}
  - conv: {expect: [448, 35, 35]}
