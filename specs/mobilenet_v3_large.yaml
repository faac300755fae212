name: mobilenet_v3_large
description: MobileNetV3-Large (Howard et al. 2019), key for key as torchvision's.
include: [mobilenet_v2]  # for conv_norm
input: [3, 224, 224]
params: {classes: 1000, activation: hardswish, dropout: 0.2}
defaults:
  conv: {init: kaiming_fan_out}
  linear: {init: {normal: 0.01}}
  batch_norm: {eps: 1e-3, momentum: 0.01}

blocks:
  squeeze_excite:  # weighs each channel by a gate that has seen the whole map
    params: {squeeze: ~, act: relu, gate: sigmoid}
    layers:
      multiply:
        - identity
        - - global_avg_pool: {keepdim: true}
          - conv: {name: fc1, out: $squeeze}
          - $act
          - conv: {name: fc2, out: $in}
          - $gate

  bneck:  # the arguments are the columns of the paper's table 1
    params:
      kernel: ~
      inner: ~
      out: ~
      se: false
      act: $activation
      stride: 1
      join: residual if $stride == 1 and $in == $out else sequence  # a shortcut wherever one fits
    layers:
      $join:
        - sequence:
            name: block
            layers:
              - conv_norm: {out: $inner, act: $act, when: $inner != $in}
              - conv_norm: {kernel: $kernel, stride: $stride, groups: depthwise, act: $act}
              - squeeze_excite: {squeeze: "round_to($inner // 4, 8)", gate: hardsigmoid, when: $se}
              - conv_norm: {out: $out, act: identity}

layers:
  - sequence:
      name: features
      layers:
        - conv_norm: {out: 16, kernel: 3, stride: 2}
        - bneck: {kernel: 3, inner: 16, out: 16, act: relu, expect: [16, 112, 112]}
        - bneck: {kernel: 3, inner: 64, out: 24, act: relu, stride: 2, expect: [24, 56, 56]}
        - bneck: {kernel: 3, inner: 72, out: 24, act: relu}
        - bneck:
            kernel: 5
            inner: 72
            out: 40
            se: true
            act: relu
            stride: 2
            expect: [40, 28, 28]
        - bneck: {kernel: 5, inner: 120, out: 40, se: true, act: relu}
        - bneck: {kernel: 5, inner: 120, out: 40, se: true, act: relu}
        - bneck: {kernel: 3, inner: 240, out: 80, stride: 2, expect: [80, 14, 14]}
        - bneck: {kernel: 3, inner: 200, out: 80}
        - bneck: {kernel: 3, inner: 184, out: 80}
        - bneck: {kernel: 3, inner: 184, out: 80}
        - bneck: {kernel: 3, inner: 480, out: 112, se: true}
        - bneck: {kernel: 3, inner: 672, out: 112, se: true}
        - bneck: {kernel: 5, inner: 672, out: 160, se: true, stride: 2, expect: [160, 7, 7]}
        - bneck: {kernel: 5, inner: 960, out: 160, se: true}
        - bneck: {kernel: 5, inner: 960, out: 160, se: true}
        - conv_norm: {out: 960, expect: [960, 7, 7]}
  - global_avg_pool: {name: avgpool}
  - sequence:
      name: classifier
      layers:
        - linear: 1280
        - $activation
        - dropout: $dropout
        - linear: $classes

expect: {output: [1000], parameters: 5_483_032, macs: 216_589_760}
