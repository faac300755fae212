name: swin_t
description: Swin Transformer, tiny (Liu et al. 2021), key for key as torchvision's.
input: [3, 224, 224]
params:
  classes: 1000
  width: 96              # of the first stage; each later one doubles it
  depths: [2, 2, 6, 2]   # Swin-S has [2, 2, 18, 2]
  head_width: 32
  window: 7
  stochastic_depth: 0.2  # the last block's rate; it grows from 0, block by block
defaults:
  linear: {init: {trunc_normal: 0.02}}

blocks:
  swin_block:
    params:
      stage: ~
      shift: $window // 2 if $i % 2 else 0  # so that every second block joins the windows
      drop: $stochastic_depth * (sum($depths[:$stage]) + $i) / max(sum($depths) - 1, 1)
    layers:
      - residual:
          - layer_norm: {name: norm1}
          - window_attention: {name: attn, heads: $in / $head_width, window: $window, shift: $shift}
          - stochastic_depth: $drop
      - residual:
          - layer_norm: {name: norm2}
          - sequence:
              name: mlp
              layers:
                - linear: 4 * $in
                - gelu
                - linear: {name: 3, out: $in}
          - stochastic_depth: $drop

  downsample:
    layers:
      - merge_patches
      - layer_norm: {name: norm}
      - linear: {name: reduction, out: 2 * $in, bias: false}

layers:
  - sequence:
      name: features
      layers:
        - sequence:
            name: 0
            layers:
              - conv: {out: $width, kernel: 4, stride: 4}
              - tokens: {grid: true}
              - layer_norm
        - swin_block: {stage: 0, repeat: "$depths[0]", expect: [56, 56, 96]}
        - downsample
        - swin_block: {stage: 1, repeat: "$depths[1]", expect: [28, 28, 192]}
        - downsample
        - swin_block: {stage: 2, repeat: "$depths[2]", expect: [14, 14, 384]}
        - downsample
        - swin_block: {stage: 3, repeat: "$depths[3]", expect: [7, 7, 768]}
  - layer_norm: {name: norm}
  - feature_map
  - global_avg_pool: {name: avgpool}
  - linear: {name: head, out: $classes}

expect: {output: [1000], parameters: 28_288_354, macs: 4_490_566_656}
