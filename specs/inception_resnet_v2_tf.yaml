name: inception_resnet_v2_tf
description: The Inception-ResNet-v2 that was released with TensorFlow, key for key as timm's.
include: [inception_resnet_v2]  # for conv_bn
input: [3, 299, 299]
params: {classes: 1000, repeats: [10, 20, 9], dropout: 0.0}
defaults:
  conv: {init: ~}  # PyTorch's, and not that of the included file
  batch_norm: {eps: 1e-3}
  max_pool: {kernel: 3, stride: 2}

blocks:
  mixed_5b:
    layers:
      concat:
        branches:
          branch0: {conv_bn: 96}
          branch1:
            - conv_bn: 48
            - conv_bn: {out: 64, kernel: 5}
          branch2:
            - conv_bn: 64
            - conv_bn: {out: 96, kernel: 3}
            - conv_bn: {out: 96, kernel: 3}
          branch3:
            - avg_pool: {kernel: 3, stride: 1, padding: 1, count_include_pad: false}
            - conv_bn: 64

  block35:
    params: {scale: ~}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                branches:
                  branch0: {conv_bn: 32}
                  branch1:
                    - conv_bn: 32
                    - conv_bn: {out: 32, kernel: 3}
                  branch2:
                    - conv_bn: 32
                    - conv_bn: {out: 48, kernel: 3}
                    - conv_bn: {out: 64, kernel: 3}
            - conv: {name: conv2d, out: $in}
      - relu

  mixed_6a:
    layers:
      concat:
        branches:
          branch0: {conv_bn: {out: 384, kernel: 3, stride: 2, padding: valid}}
          branch1:
            - conv_bn: 256
            - conv_bn: {out: 256, kernel: 3}
            - conv_bn: {out: 384, kernel: 3, stride: 2, padding: valid}
          branch2: max_pool

  block17:
    params: {scale: ~}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                branches:
                  branch0: {conv_bn: 192}
                  branch1:
                    - conv_bn: 128
                    - conv_bn: {out: 160, kernel: [1, 7]}
                    - conv_bn: {out: 192, kernel: [7, 1]}
            - conv: {name: conv2d, out: $in}
      - relu

  mixed_7a:
    layers:
      concat:
        branches:
          branch0:
            - conv_bn: 256
            - conv_bn: {out: 384, kernel: 3, stride: 2, padding: valid}
          branch1:
            - conv_bn: 256
            - conv_bn: {out: 288, kernel: 3, stride: 2, padding: valid}
          branch2:
            - conv_bn: 256
            - conv_bn: {out: 288, kernel: 3}
            - conv_bn: {out: 320, kernel: 3, stride: 2, padding: valid}
          branch3: max_pool

  block8:
    params: {scale: 1.0, activate: true}
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                branches:
                  branch0: {conv_bn: 192}
                  branch1:
                    - conv_bn: 192
                    - conv_bn: {out: 224, kernel: [1, 3]}
                    - conv_bn: {out: 256, kernel: [3, 1]}
            - conv: {name: conv2d, out: $in}
      - relu: {when: $activate}

layers:
  - conv_bn: {name: conv2d_1a, out: 32, kernel: 3, stride: 2, padding: valid}
  - conv_bn: {name: conv2d_2a, out: 32, kernel: 3, padding: valid}
  - conv_bn: {name: conv2d_2b, out: 64, kernel: 3, expect: [64, 147, 147]}
  - max_pool: {name: maxpool_3a}
  - conv_bn: {name: conv2d_3b, out: 80}
  - conv_bn: {name: conv2d_4a, out: 192, kernel: 3, padding: valid, expect: [192, 71, 71]}
  - max_pool: {name: maxpool_5a}
  - mixed_5b: {expect: [320, 35, 35]}
  - block35: {name: repeat, repeat: "$repeats[0]", scale: 0.17}
  - mixed_6a: {expect: [1088, 17, 17]}
  - block17: {name: repeat_1, repeat: "$repeats[1]", scale: 0.1}
  - mixed_7a: {expect: [2080, 8, 8]}
  - block8: {name: repeat_2, repeat: "$repeats[2]", scale: 0.2}
  - block8: {activate: false}  # the last block is neither scaled nor activated
  - conv_bn: {name: conv2d_7b, out: 1536, expect: [1536, 8, 8]}
  - global_avg_pool: {name: global_pool}
  - dropout: $dropout
  - linear: {name: classif, out: $classes}

preprocessing: {mean: [0.5], std: [0.5], interpolation: bicubic}  # as the published weights expect
expect: {output: [1000], parameters: 55_843_464, macs: 13_155_794_016}
