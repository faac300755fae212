name: inception_resnet_v2
description: >-
  Inception-ResNet-v2 (Szegedy et al. 2016) with the paper's stem and blocks,
  and identity shortcuts.
input: [3, 299, 299]
params:
  classes: 10
  repeats: [10, 20, 10]    # the paper draws [5, 10, 5]
  scales: [0.1, 0.1, 0.1]  # of the residuals in blocks A, B and C
  k: 256                   # k, l, m and n are the widths of reduction A
  l: 256
  m: 384
  n: 384
  after_sum: relu
  dropout: 0.2
defaults:
  conv: {init: kaiming_fan_out}
  max_pool: {kernel: 3, stride: 2}

blocks:
  conv_bn:  # keeps the size, unless its padding is `valid`
    params: {out: ~, kernel: 1, stride: 1, padding: half}
    layers:
      - conv: {out: $out, kernel: $kernel, stride: $stride, padding: $padding, bias: false}
      - batch_norm: {name: bn}
      - relu

  stem:
    params: {pool: 3, pool_padding: 0}
    layers:
      - conv_bn: {out: 32, kernel: 3, stride: 2, padding: valid}
      - conv_bn: {out: 32, kernel: 3, padding: valid}
      - conv_bn: {out: 64, kernel: 3, expect: [64, 147, 147]}
      - concat:
          - conv_bn: {out: 96, kernel: 3, stride: 2, padding: valid}
          - max_pool: {kernel: $pool, padding: $pool_padding}
      - concat:
          - - conv_bn: 64
            - conv_bn: {out: 96, kernel: 3, padding: valid}
          - - conv_bn: 64
            - conv_bn: {out: 64, kernel: [7, 1]}
            - conv_bn: {out: 64, kernel: [1, 7]}
            - conv_bn: {out: 96, kernel: 3, padding: valid}
      - concat:
          - conv_bn: {out: 192, kernel: 3, stride: 2, padding: valid}
          - max_pool: {kernel: $pool, padding: $pool_padding}

  block_a:
    params: {scale: ~}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                - conv_bn: 32
                - - conv_bn: 32
                  - conv_bn: {out: 32, kernel: 3}
                - - conv_bn: 32
                  - conv_bn: {out: 48, kernel: 3}
                  - conv_bn: {out: 64, kernel: 3}
            - conv: $in  # back to the block's input width, so that the sum fits
      - $after_sum

  reduction_a:
    layers:
      concat:
        - max_pool
        - conv_bn: {out: $n, kernel: 3, stride: 2, padding: valid}
        - - conv_bn: $k
          - conv_bn: {out: $l, kernel: 3}
          - conv_bn: {out: $m, kernel: 3, stride: 2, padding: valid}

  block_b:
    params: {scale: ~}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                - conv_bn: 192
                - - conv_bn: 128
                  - conv_bn: {out: 160, kernel: [1, 7]}
                  - conv_bn: {out: 192, kernel: [7, 1]}
            - conv: $in
      - $after_sum

  reduction_b:
    layers:
      concat:
        - max_pool
        - - conv_bn: 256
          - conv_bn: {out: 384, kernel: 3, stride: 2, padding: valid}
        - - conv_bn: 256
          - conv_bn: {out: 288, kernel: 3, stride: 2, padding: valid}
        - - conv_bn: 256
          - conv_bn: {out: 288, kernel: 3}
          - conv_bn: {out: 320, kernel: 3, stride: 2, padding: valid}

  block_c:
    params: {scale: ~}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                - conv_bn: 192
                - - conv_bn: 192
                  - conv_bn: {out: 224, kernel: [1, 3]}
                  - conv_bn: {out: 256, kernel: [3, 1]}
            - conv: $in
      - $after_sum

layers:
  - stem: {expect: [384, 35, 35]}
  - block_a: {name: stage_a, repeat: "$repeats[0]", scale: "$scales[0]", expect: [384, 35, 35]}
  - reduction_a: {expect: [1152, 17, 17]}
  - block_b: {name: stage_b, repeat: "$repeats[1]", scale: "$scales[1]", expect: [1152, 17, 17]}
  - reduction_b: {expect: [2144, 8, 8]}
  - block_c: {name: stage_c, repeat: "$repeats[2]", scale: "$scales[2]", expect: [2144, 8, 8]}
  - global_avg_pool
  - dropout: $dropout
  - linear: {name: fc, out: $classes, init: {normal: 0.01}}

expect: {output: [10], parameters: 53_160_938, macs: 14_139_888_672}
