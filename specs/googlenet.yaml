name: googlenet
description: >-
  GoogLeNet, or Inception-v1 (Szegedy et al. 2014), with batch norm, key for key as torchvision's.
include: [inception_resnet_v2]  # for conv_bn
input: [3, 224, 224]
params:
  classes: 1000
  aux: false  # true adds the two auxiliary heads as further outputs
  dropout: 0.2
defaults:
  conv: {init: {trunc_normal: 0.01}}
  linear: {init: {trunc_normal: 0.01}}
  batch_norm: {eps: 1e-3}
  max_pool: {kernel: 3, stride: 2, ceil_mode: true}

blocks:
  inception:  # the widths are the columns of the paper's table 1
    params: {c1: ~, reduce3: ~, c3: ~, reduce5: ~, c5: ~, pool: ~}
    layers:
      concat:
        branches:
          branch1: {conv_bn: $c1}
          branch2:
            - conv_bn: $reduce3
            - conv_bn: {out: $c3, kernel: 3}
          branch3:  # 5×5 in the paper, 3×3 as released
            - conv_bn: $reduce5
            - conv_bn: {out: $c5, kernel: 3}
          branch4:
            - max_pool: {stride: 1, padding: 1}
            - conv_bn: $pool

  aux_head:
    layers:
      - adaptive_avg_pool: 4
      - conv_bn: {name: conv, out: 128}
      - flatten
      - linear: {name: fc1, out: 1024}
      - relu
      - dropout: 0.7
      - linear: {name: fc2, out: $classes}

layers:
  - conv_bn: {name: conv1, out: 64, kernel: 7, stride: 2}
  - max_pool: {name: maxpool1, expect: [64, 56, 56]}
  - conv_bn: {name: conv2, out: 64}
  - conv_bn: {name: conv3, out: 192, kernel: 3}
  - max_pool: {name: maxpool2, expect: [192, 28, 28]}
  - inception: {name: inception3a, c1: 64, reduce3: 96, c3: 128, reduce5: 16, c5: 32, pool: 32}
  - inception: {name: inception3b, c1: 128, reduce3: 128, c3: 192, reduce5: 32, c5: 96, pool: 64}
  - max_pool: {name: maxpool3, expect: [480, 14, 14]}
  - inception: {name: inception4a, c1: 192, reduce3: 96, c3: 208, reduce5: 16, c5: 48, pool: 64}
  - aux_head: {name: aux1, when: $aux}
  - use: {step: inception4a, when: $aux}  # back to the trunk
  - inception: {name: inception4b, c1: 160, reduce3: 112, c3: 224, reduce5: 24, c5: 64, pool: 64}
  - inception: {name: inception4c, c1: 128, reduce3: 128, c3: 256, reduce5: 24, c5: 64, pool: 64}
  - inception: {name: inception4d, c1: 112, reduce3: 144, c3: 288, reduce5: 32, c5: 64, pool: 64}
  - aux_head: {name: aux2, when: $aux}
  - use: {step: inception4d, when: $aux}
  - inception: {name: inception4e, c1: 256, reduce3: 160, c3: 320, reduce5: 32, c5: 128, pool: 128}
  - max_pool: {name: maxpool4, kernel: 2, expect: [832, 7, 7]}
  - inception: {name: inception5a, c1: 256, reduce3: 160, c3: 320, reduce5: 32, c5: 128, pool: 128}
  - inception: {name: inception5b, c1: 384, reduce3: 192, c3: 384, reduce5: 48, c5: 128, pool: 128}
  - global_avg_pool: {name: avgpool, expect: [1024]}
  - dropout: $dropout
  - linear: {name: fc, out: $classes}

outputs: [fc, aux1, aux2]
ignore_keys: [aux1.*, aux2.*]  # the published weights have them
preprocessing: {mean: [0.5], std: [0.5]}  # pixels from -1 to 1, as the published weights expect
expect: {output: [1000], parameters: 6_624_904, macs: 1_498_376_192}
