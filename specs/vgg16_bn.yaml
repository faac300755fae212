name: vgg16_bn
description: VGG-16 (Simonyan and Zisserman 2014) with batch norm, key for key as torchvision's.
input: [3, 224, 224]
params: {classes: 1000, dropout: 0.5}
defaults:
  conv: {kernel: 3, padding: half, init: kaiming_fan_out}
  linear: {init: {normal: 0.01}}
  max_pool: {kernel: 2}
allow: [bias-before-norm]  # the published weights have these biases

layers:
  - sequence:
      name: features
      layers:
        - conv: 64
        - batch_norm
        - relu
        - conv: 64
        - batch_norm
        - relu
        - max_pool: {expect: [64, 112, 112]}

        - conv: 128
        - batch_norm
        - relu
        - conv: 128
        - batch_norm
        - relu
        - max_pool: {expect: [128, 56, 56]}

        - conv: 256
        - batch_norm
        - relu
        - conv: 256
        - batch_norm
        - relu
        - conv: 256
        - batch_norm
        - relu
        - max_pool: {expect: [256, 28, 28]}

        - conv: 512
        - batch_norm
        - relu
        - conv: 512
        - batch_norm
        - relu
        - conv: 512
        - batch_norm
        - relu
        - max_pool: {expect: [512, 14, 14]}

        - conv: 512
        - batch_norm
        - relu
        - conv: 512
        - batch_norm
        - relu
        - conv: 512
        - batch_norm
        - relu
        - max_pool: {expect: [512, 7, 7]}
  - adaptive_avg_pool: {name: avgpool, size: 7}  # changes nothing at 224, and lets other sizes fit
  - flatten
  - sequence:
      name: classifier
      layers:
        - linear: 4096
        - relu
        - dropout: $dropout
        - linear: 4096
        - relu
        - dropout: $dropout
        - linear: $classes

expect: {output: [1000], parameters: 138_365_992, macs: 15_470_264_320}
