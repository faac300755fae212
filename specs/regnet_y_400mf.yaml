name: regnet_y_400mf
description: RegNetY-400MF (Radosavovic et al. 2020).
include: [mobilenet_v3_large]  # for conv_norm and squeeze_excite
input: [3, 224, 224]
params:
  classes: 1000
  depths: [1, 3, 6, 6]          # these two are what the paper's linear rule gives at 400 MFLOPs
  widths: [48, 104, 208, 440]
  group_width: 8
  activation: relu
defaults:
  conv: {init: kaiming_fan_out}
  batch_norm: {eps: 1e-5, momentum: 0.1}  # PyTorch's, and not those of the included file

blocks:
  y_block:
    params: {width: ~, stride: 2 if $i == 0 else 1}
    layers:
      - residual:
          layers:
            - sequence:
                name: f
                layers:
                  - conv_norm: {name: a, out: $width}
                  - conv_norm: {name: b, kernel: 3, stride: $stride, groups: $width / $group_width}
                  - squeeze_excite: {name: se, squeeze: round($in / 4), act: $activation}
                  - conv_norm: {name: c, act: identity}
          project: {conv_norm: {name: proj, out: $width, stride: $stride, act: identity}}
      - $activation

layers:
  - conv_norm: {name: stem, out: 32, kernel: 3, stride: 2}
  - y_block: {name: block1, repeat: "$depths[0]", width: "$widths[0]", expect: [48, 56, 56]}
  - y_block: {name: block2, repeat: "$depths[1]", width: "$widths[1]", expect: [104, 28, 28]}
  - y_block: {name: block3, repeat: "$depths[2]", width: "$widths[2]", expect: [208, 14, 14]}
  - y_block: {name: block4, repeat: "$depths[3]", width: "$widths[3]", expect: [440, 7, 7]}
  - global_avg_pool: {name: avgpool}
  - linear: {name: fc, out: $classes, init: {normal: 0.01}}

keys:  # from ours to torchvision's, so that its weights load
  block{s}.{n}: trunk_output.block{s}.block{s}-{n}
expect: {output: [1000], parameters: 4_344_144, macs: 401_842_848}
