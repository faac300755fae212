name: densenet121
description: DenseNet-121 (Huang et al. 2016).
input: [3, 224, 224]
params:
  classes: 1000
  depths: [6, 12, 24, 16]  # DenseNet-169 has [6, 12, 32, 32], and DenseNet-201 [6, 12, 48, 32]
  growth: 32               # the channels that each layer adds
defaults:
  conv: {padding: half, bias: false, init: kaiming_fan_in}

blocks:
  dense_layer:  # passes on all that it was given, with its own channels after them
    layers:
      concat:
        - identity
        - - batch_norm: {name: norm1}
          - relu: {name: relu1}
          - conv: {name: conv1, out: 4 * $growth}
          - batch_norm: {name: norm2}
          - relu: {name: relu2}
          - conv: {name: conv2, out: $growth, kernel: 3}

  transition:  # halves the channels and the size
    layers:
      - batch_norm: {name: norm}
      - relu
      - conv: $in // 2
      - avg_pool: {name: pool, kernel: 2}

layers:
  - sequence:
      name: features
      layers:
        - conv: {name: conv0, out: 2 * $growth, kernel: 7, stride: 2}
        - batch_norm: {name: norm0}
        - relu: {name: relu0}
        - max_pool: {name: pool0, kernel: 3, stride: 2, padding: 1, expect: [64, 56, 56]}
        - dense_layer: {name: denseblock1, repeat: "$depths[0]", expect: [256, 56, 56]}
        - transition: {name: transition1}
        - dense_layer: {name: denseblock2, repeat: "$depths[1]", expect: [512, 28, 28]}
        - transition: {name: transition2}
        - dense_layer: {name: denseblock3, repeat: "$depths[2]", expect: [1024, 14, 14]}
        - transition: {name: transition3}
        - dense_layer: {name: denseblock4, repeat: "$depths[3]", expect: [1024, 7, 7]}
        - batch_norm: {name: norm5}
  - relu
  - global_avg_pool
  - linear: {name: classifier, out: $classes}

keys:  # from ours to torchvision's, so that its weights load
  features.denseblock{b}.{n}: features.denseblock{b}.denselayer{n + 1}
expect: {output: [1000], parameters: 7_978_856, macs: 2_834_161_664}
