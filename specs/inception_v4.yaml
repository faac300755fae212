name: inception_v4
description: Inception-v4 (Szegedy et al. 2016), key for key as timm's.
include: [inception_resnet_v2]  # for conv_bn
input: [3, 299, 299]
params: {classes: 1000, dropout: 0.2}
defaults:
  conv: {init: ~}  # PyTorch's, and not that of the included file
  batch_norm: {eps: 1e-3}
  max_pool: {kernel: 3, stride: 2}
  avg_pool: {kernel: 3, stride: 1, padding: 1, count_include_pad: false}

blocks:
  mixed_3a:
    layers:
      concat:
        - max_pool
        - conv_bn: {name: conv, out: 96, kernel: 3, stride: 2, padding: valid}

  mixed_4a:
    layers:
      concat:
        branches:
          branch0:
            - conv_bn: 64
            - conv_bn: {out: 96, kernel: 3, padding: valid}
          branch1:
            - conv_bn: 64
            - conv_bn: {out: 64, kernel: [1, 7]}
            - conv_bn: {out: 64, kernel: [7, 1]}
            - conv_bn: {out: 96, kernel: 3, padding: valid}

  mixed_5a:
    layers:
      concat:
        - conv_bn: {name: conv, out: 192, kernel: 3, stride: 2, padding: valid}
        - max_pool

  block_a:
    layers:
      concat:
        branches:
          branch0: {conv_bn: 96}
          branch1:
            - conv_bn: 64
            - conv_bn: {out: 96, kernel: 3}
          branch2:
            - conv_bn: 64
            - conv_bn: {out: 96, kernel: 3}
            - conv_bn: {out: 96, kernel: 3}
          branch3:
            - avg_pool
            - conv_bn: 96

  reduction_a:
    layers:
      concat:
        branches:
          branch0: {conv_bn: {out: 384, kernel: 3, stride: 2, padding: valid}}
          branch1:
            - conv_bn: 192
            - conv_bn: {out: 224, kernel: 3}
            - conv_bn: {out: 256, kernel: 3, stride: 2, padding: valid}
          branch2: max_pool

  block_b:
    layers:
      concat:
        branches:
          branch0: {conv_bn: 384}
          branch1:
            - conv_bn: 192
            - conv_bn: {out: 224, kernel: [1, 7]}
            - conv_bn: {out: 256, kernel: [7, 1]}
          branch2:
            - conv_bn: 192
            - conv_bn: {out: 192, kernel: [7, 1]}
            - conv_bn: {out: 224, kernel: [1, 7]}
            - conv_bn: {out: 224, kernel: [7, 1]}
            - conv_bn: {out: 256, kernel: [1, 7]}
          branch3:
            - avg_pool
            - conv_bn: 128

  reduction_b:
    layers:
      concat:
        branches:
          branch0:
            - conv_bn: 192
            - conv_bn: {out: 192, kernel: 3, stride: 2, padding: valid}
          branch1:
            - conv_bn: 256
            - conv_bn: {out: 256, kernel: [1, 7]}
            - conv_bn: {out: 320, kernel: [7, 1]}
            - conv_bn: {out: 320, kernel: 3, stride: 2, padding: valid}
          branch2: max_pool

  block_c:
    layers:
      concat:
        - conv_bn: {name: branch0, out: 256}
        - - conv_bn: {name: branch1_0, out: 384}
          - concat:
              - conv_bn: {name: branch1_1a, out: 256, kernel: [1, 3]}
              - conv_bn: {name: branch1_1b, out: 256, kernel: [3, 1]}
        - - conv_bn: {name: branch2_0, out: 384}
          - conv_bn: {name: branch2_1, out: 448, kernel: [3, 1]}
          - conv_bn: {name: branch2_2, out: 512, kernel: [1, 3]}
          - concat:
              - conv_bn: {name: branch2_3a, out: 256, kernel: [1, 3]}
              - conv_bn: {name: branch2_3b, out: 256, kernel: [3, 1]}
        - sequence:
            name: branch3
            layers:
              - avg_pool
              - conv_bn: 256

layers:
  - sequence:
      # timm numbers the blocks straight through, so they are listed and not repeated.
      name: features
      expect: [1536, 8, 8]
      layers:
        - conv_bn: {out: 32, kernel: 3, stride: 2, padding: valid}
        - conv_bn: {out: 32, kernel: 3, padding: valid}
        - conv_bn: {out: 64, kernel: 3, expect: [64, 147, 147]}
        - mixed_3a
        - mixed_4a
        - mixed_5a: {expect: [384, 35, 35]}
        - block_a
        - block_a
        - block_a
        - block_a
        - reduction_a: {expect: [1024, 17, 17]}
        - block_b
        - block_b
        - block_b
        - block_b
        - block_b
        - block_b
        - block_b
        - reduction_b: {expect: [1536, 8, 8]}
        - block_c
        - block_c
        - block_c
  - global_avg_pool: {name: global_pool}
  - dropout: $dropout
  - linear: {name: last_linear, out: $classes}

preprocessing: {mean: [0.5], std: [0.5], interpolation: bicubic}  # as the published weights expect
expect: {output: [1000], parameters: 42_679_816, macs: 12_253_974_624}
