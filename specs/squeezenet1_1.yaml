name: squeezenet1_1
description: SqueezeNet 1.1 (Iandola et al. 2016), key for key as torchvision's.
input: [3, 224, 224]
params: {classes: 1000, dropout: 0.5}
defaults:
  conv: {init: kaiming_uniform}
  max_pool: {kernel: 3, stride: 2, ceil_mode: true}

blocks:
  fire:  # squeezes to a few channels, then expands with 1×1 and 3×3 kernels side by side
    params: {squeeze: ~, expand: $squeeze * 4}
    layers:
      - conv: {name: squeeze, out: $squeeze}
      - relu
      - concat:
          - - conv: {name: expand1x1, out: $expand}
            - relu
          - - conv: {name: expand3x3, out: $expand, kernel: 3, padding: half}
            - relu

layers:
  - sequence:
      name: features
      expect: [512, 13, 13]
      layers:
        - conv: {out: 64, kernel: 3, stride: 2}
        - relu
        - max_pool: {expect: [64, 55, 55]}
        - fire: 16
        - fire: 16
        - max_pool: {expect: [128, 27, 27]}
        - fire: 32
        - fire: 32
        - max_pool: {expect: [256, 13, 13]}
        - fire: 48
        - fire: 48
        - fire: 64
        - fire: 64
  - sequence:
      name: classifier  # scores every position, and averages the scores
      layers:
        - dropout: $dropout
        - conv: {out: $classes, init: {normal: 0.01}}
        - relu
        - global_avg_pool

expect: {output: [1000], parameters: 1_235_496, macs: 349_151_936}
