name: efficientnet_b0
description: EfficientNet-B0 (Tan and Le 2019), key for key as torchvision's.
include: [mobilenet_v3_large]  # for conv_norm and squeeze_excite
input: [3, 224, 224]
params:
  classes: 1000
  depths: [1, 2, 2, 3, 3, 4, 1]  # B1 has [2, 3, 3, 4, 4, 5, 2]
  activation: silu
  dropout: 0.2
  stochastic_depth: 0.2          # the rate grows towards this, block by block
defaults:
  conv: {init: kaiming_fan_out}
  batch_norm: {eps: 1e-5, momentum: 0.1}  # PyTorch's, and not those of the included file

blocks:
  mb_conv:
    params:
      stage: ~
      out: ~
      kernel: 3
      expand: 6
      stride: 2 if $i == 0 else 1
      drop: $stochastic_depth * (sum($depths[:$stage]) + $i) / sum($depths)
      join: residual if $stride == 1 and $in == $out else sequence  # a shortcut wherever one fits
    layers:
      $join:
        - sequence:
            name: block
            layers:
              - conv_norm: {out: $in * $expand, when: $expand != 1}
              - conv_norm: {kernel: $kernel, stride: $stride, groups: depthwise}
              - squeeze_excite: {squeeze: $in // 4, act: $activation}
              - conv_norm: {out: $out, act: identity}
        - stochastic_depth: {p: $drop, when: $stride == 1 and $in == $out}

layers:
  - sequence:
      name: features
      layers:
        - conv_norm: {out: 32, kernel: 3, stride: 2, expect: [32, 112, 112]}
        - mb_conv: {stage: 0, repeat: "$depths[0]", out: 16, expand: 1, stride: 1}
        - mb_conv: {stage: 1, repeat: "$depths[1]", out: 24, expect: [24, 56, 56]}
        - mb_conv: {stage: 2, repeat: "$depths[2]", out: 40, kernel: 5, expect: [40, 28, 28]}
        - mb_conv: {stage: 3, repeat: "$depths[3]", out: 80, expect: [80, 14, 14]}
        - mb_conv: {stage: 4, repeat: "$depths[4]", out: 112, kernel: 5, stride: 1}
        - mb_conv: {stage: 5, repeat: "$depths[5]", out: 192, kernel: 5, expect: [192, 7, 7]}
        - mb_conv: {stage: 6, repeat: "$depths[6]", out: 320, stride: 1}
        - conv_norm: {out: 1280, expect: [1280, 7, 7]}
  - global_avg_pool: {name: avgpool}
  - sequence:
      name: classifier
      layers:
        - dropout: $dropout
        - linear: {out: $classes, init: {uniform: $classes ** -0.5}}

expect: {output: [1000], parameters: 5_288_548, macs: 385_814_752}
