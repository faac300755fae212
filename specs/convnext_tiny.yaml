name: convnext_tiny
description: ConvNeXt-T (Liu et al. 2022).
input: [3, 224, 224]
params:
  classes: 1000
  depths: [3, 3, 9, 3]   # ConvNeXt-S has [3, 3, 27, 3]
  width: 96              # of the first stage; each later one doubles it
  layer_scale: 1e-6      # so each block starts as almost the identity
  stochastic_depth: 0.1  # the last block's rate; it grows from 0, block by block
defaults:
  conv: {init: {trunc_normal: 0.02}}
  linear: {init: {trunc_normal: 0.02}}
  layer_norm: {eps: 1e-6}

blocks:
  next_block:
    params:
      stage: ~
      drop: $stochastic_depth * (sum($depths[:$stage]) + $i) / max(sum($depths) - 1, 1)
    layers:
      residual:
        - sequence:
            name: block
            layers:
              - conv: {kernel: 7, padding: half, groups: depthwise}
              - permute: [1, 2, 0]  # channels last, so that linear layers can mix them
              - layer_norm: {axis: -1}
              - linear: {out: 4 * $in, axis: -1}
              - gelu
              - linear: {out: $in, axis: -1}
              - permute: [2, 0, 1]
        - multiply:
            - identity
            - learned: {name: layer_scale, shape: [$in, 1, 1], init: {constant: $layer_scale}}
        - stochastic_depth: $drop

  downsample:
    layers:
      - layer_norm: {name: 0}
      - conv: {name: 1, out: 2 * $in, kernel: 2, stride: 2}

layers:
  - sequence:
      name: features
      layers:
        - sequence:
            name: 0
            layers:
              - conv: {out: $width, kernel: 4, stride: 4}
              - layer_norm
        - next_block: {stage: 0, repeat: "$depths[0]", expect: [96, 56, 56]}
        - downsample
        - next_block: {stage: 1, repeat: "$depths[1]", expect: [192, 28, 28]}
        - downsample
        - next_block: {stage: 2, repeat: "$depths[2]", expect: [384, 14, 14]}
        - downsample
        - next_block: {stage: 3, repeat: "$depths[3]", expect: [768, 7, 7]}
  - global_avg_pool: {name: avgpool, keepdim: true}
  - sequence:
      name: classifier
      layers:
        - layer_norm
        - flatten
        - linear: $classes

keys:  # from ours to torchvision's, so that its weights load
  features.{s}.{n}.layer_scale.weight: features.{s}.{n}.layer_scale
expect: {output: [1000], parameters: 28_589_128, macs: 4_455_531_264}
