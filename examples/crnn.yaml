description: A CRNN (Shi et al. 2015). It reads a line of text of any width, for the CTC loss.
input: [1, 32, 100]
params: {classes: 37, hidden: 256}  # letters, digits and the blank

blocks:
  conv_bn:
    params: {out: ~, kernel: 3, padding: 1}
    layers:
      - conv: {out: $out, kernel: $kernel, padding: $padding, bias: false}
      - batch_norm
      - relu

layers:
  - conv_bn: 64
  - max_pool: 2
  - conv_bn: 128
  - max_pool: 2
  - conv_bn: 256
  - conv_bn: 256
  - max_pool: [2, 1]  # from here on, only the height shrinks
  - conv_bn: 512
  - conv_bn: 512
  - max_pool: [2, 1]
  - conv_bn: {out: 512, kernel: 2, padding: 0, expect: [512, 1, 24]}
  - tokens  # one for each column
  - lstm: {hidden: $hidden, depth: 2, bidirectional: true}
  - linear: $classes
  - log_softmax

expect: {output: [24, 37]}
