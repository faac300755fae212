name: mobilenet_v2
description: MobileNetV2 (Sandler et al. 2018), key for key as torchvision's.
input: [3, 224, 224]
params:
  classes: 1000
  width: 1.0  # multiplies the channels
  activation: relu6
  dropout: 0.2
defaults:
  conv: {init: kaiming_fan_out}

blocks:
  conv_norm:  # its layers are numbered, as torchvision's are
    params: {out: $in, kernel: 1, stride: 1, groups: 1, act: $activation}
    layers:
      - conv:
          name: 0
          out: $out
          kernel: $kernel
          stride: $stride
          padding: half
          groups: $groups
          bias: false
      - batch_norm: {name: 1}
      - $act: {name: 2, when: $act != identity}

  inverted_residual:  # widens, filters each channel by itself, and narrows with no activation
    params:
      channels: ~
      stride: 1
      expand: 6
      out: round_to($channels * $width, 8)
      join: residual if $stride == 1 and $in == $out else sequence  # a shortcut wherever one fits
    layers:
      $join:
        - sequence:
            name: conv
            layers:
              - conv_norm: {out: $in * $expand, when: $expand != 1}
              - conv_norm: {kernel: 3, stride: $stride, groups: depthwise}
              - conv: {out: $out, bias: false}
              - batch_norm

layers:
  - sequence:
      # torchvision numbers the blocks straight through, so they are listed and not repeated.
      name: features
      layers:
        - conv_norm: {out: "round_to(32 * $width, 8)", kernel: 3, stride: 2}
        - inverted_residual: {channels: 16, expand: 1, expect: [16, 112, 112]}
        - inverted_residual: {channels: 24, stride: 2, expect: [24, 56, 56]}
        - inverted_residual: 24
        - inverted_residual: {channels: 32, stride: 2, expect: [32, 28, 28]}
        - inverted_residual: 32
        - inverted_residual: 32
        - inverted_residual: {channels: 64, stride: 2, expect: [64, 14, 14]}
        - inverted_residual: 64
        - inverted_residual: 64
        - inverted_residual: 64
        - inverted_residual: 96
        - inverted_residual: 96
        - inverted_residual: 96
        - inverted_residual: {channels: 160, stride: 2, expect: [160, 7, 7]}
        - inverted_residual: 160
        - inverted_residual: 160
        - inverted_residual: 320
        - conv_norm: {out: "round_to(1280 * max($width, 1), 8)", expect: [1280, 7, 7]}
  - global_avg_pool
  - sequence:
      name: classifier
      layers:
        - dropout: $dropout
        - linear: {out: $classes, init: {normal: 0.01}}

expect: {output: [1000], parameters: 3_504_872, macs: 300_774_272}
