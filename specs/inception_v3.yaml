name: inception_v3
description: Inception-v3 (Szegedy et al. 2015), key for key as torchvision's.
include: [inception_resnet_v2]  # for conv_bn
input: [3, 299, 299]
params:
  classes: 1000
  aux: false  # true adds the auxiliary head as a second output
  dropout: 0.5
defaults:
  conv: {init: {trunc_normal: 0.1}}
  batch_norm: {eps: 1e-3}
  max_pool: {kernel: 3, stride: 2}
  avg_pool: {kernel: 3, stride: 1, padding: 1}

blocks:
  inception_a:
    params: {pool: ~}
    layers:
      concat:
        - conv_bn: {name: branch1x1, out: 64}
        - - conv_bn: {name: branch5x5_1, out: 48}
          - conv_bn: {name: branch5x5_2, out: 64, kernel: 5}
        - - conv_bn: {name: branch3x3dbl_1, out: 64}
          - conv_bn: {name: branch3x3dbl_2, out: 96, kernel: 3}
          - conv_bn: {name: branch3x3dbl_3, out: 96, kernel: 3}
        - - avg_pool
          - conv_bn: {name: branch_pool, out: $pool}

  reduction_a:
    layers:
      concat:
        - conv_bn: {name: branch3x3, out: 384, kernel: 3, stride: 2, padding: valid}
        - - conv_bn: {name: branch3x3dbl_1, out: 64}
          - conv_bn: {name: branch3x3dbl_2, out: 96, kernel: 3}
          - conv_bn: {name: branch3x3dbl_3, out: 96, kernel: 3, stride: 2, padding: valid}
        - max_pool

  inception_b:  # each 7×7 is factorised into a row and a column
    params: {width: ~}
    layers:
      concat:
        - conv_bn: {name: branch1x1, out: 192}
        - - conv_bn: {name: branch7x7_1, out: $width}
          - conv_bn: {name: branch7x7_2, out: $width, kernel: [1, 7]}
          - conv_bn: {name: branch7x7_3, out: 192, kernel: [7, 1]}
        - - conv_bn: {name: branch7x7dbl_1, out: $width}
          - conv_bn: {name: branch7x7dbl_2, out: $width, kernel: [7, 1]}
          - conv_bn: {name: branch7x7dbl_3, out: $width, kernel: [1, 7]}
          - conv_bn: {name: branch7x7dbl_4, out: $width, kernel: [7, 1]}
          - conv_bn: {name: branch7x7dbl_5, out: 192, kernel: [1, 7]}
        - - avg_pool
          - conv_bn: {name: branch_pool, out: 192}

  reduction_b:
    layers:
      concat:
        - - conv_bn: {name: branch3x3_1, out: 192}
          - conv_bn: {name: branch3x3_2, out: 320, kernel: 3, stride: 2, padding: valid}
        - - conv_bn: {name: branch7x7x3_1, out: 192}
          - conv_bn: {name: branch7x7x3_2, out: 192, kernel: [1, 7]}
          - conv_bn: {name: branch7x7x3_3, out: 192, kernel: [7, 1]}
          - conv_bn: {name: branch7x7x3_4, out: 192, kernel: 3, stride: 2, padding: valid}
        - max_pool

  inception_c:  # the row and the column run side by side
    layers:
      concat:
        - conv_bn: {name: branch1x1, out: 320}
        - - conv_bn: {name: branch3x3_1, out: 384}
          - concat:
              - conv_bn: {name: branch3x3_2a, out: 384, kernel: [1, 3]}
              - conv_bn: {name: branch3x3_2b, out: 384, kernel: [3, 1]}
        - - conv_bn: {name: branch3x3dbl_1, out: 448}
          - conv_bn: {name: branch3x3dbl_2, out: 384, kernel: 3}
          - concat:
              - conv_bn: {name: branch3x3dbl_3a, out: 384, kernel: [1, 3]}
              - conv_bn: {name: branch3x3dbl_3b, out: 384, kernel: [3, 1]}
        - - avg_pool
          - conv_bn: {name: branch_pool, out: 192}

  aux_head:
    layers:
      - avg_pool: {kernel: 5, stride: 3, padding: 0}
      - conv_bn: {name: conv0, out: 128}
      - conv_bn: {name: conv1, out: 768, kernel: 5, padding: valid}
      - global_avg_pool
      - linear: {name: fc, out: $classes, init: {trunc_normal: 0.001}}

layers:
  - conv_bn: {name: Conv2d_1a_3x3, out: 32, kernel: 3, stride: 2, padding: valid}
  - conv_bn: {name: Conv2d_2a_3x3, out: 32, kernel: 3, padding: valid}
  - conv_bn: {name: Conv2d_2b_3x3, out: 64, kernel: 3}
  - max_pool: {name: maxpool1, expect: [64, 73, 73]}
  - conv_bn: {name: Conv2d_3b_1x1, out: 80}
  - conv_bn: {name: Conv2d_4a_3x3, out: 192, kernel: 3, padding: valid}
  - max_pool: {name: maxpool2, expect: [192, 35, 35]}
  - inception_a: {name: Mixed_5b, pool: 32}
  - inception_a: {name: Mixed_5c, pool: 64}
  - inception_a: {name: Mixed_5d, pool: 64, expect: [288, 35, 35]}
  - reduction_a: {name: Mixed_6a}
  - inception_b: {name: Mixed_6b, width: 128}
  - inception_b: {name: Mixed_6c, width: 160}
  - inception_b: {name: Mixed_6d, width: 160}
  - inception_b: {name: Mixed_6e, width: 192, expect: [768, 17, 17]}
  - aux_head: {name: AuxLogits, when: $aux}
  - use: {step: Mixed_6e, when: $aux}  # back to the trunk
  - reduction_b: {name: Mixed_7a, expect: [1280, 8, 8]}
  - inception_c: {name: Mixed_7b}
  - inception_c: {name: Mixed_7c, expect: [2048, 8, 8]}
  - global_avg_pool: {name: avgpool}
  - dropout: $dropout
  - linear: {name: fc, out: $classes, init: {trunc_normal: 0.1}}

outputs: [fc, AuxLogits]
ignore_keys: [AuxLogits.*]  # the published weights have them
preprocessing: {mean: [0.5], std: [0.5]}  # pixels from -1 to 1, as the published weights expect
expect: {output: [1000], parameters: 23_834_568, macs: 5_713_216_096}
