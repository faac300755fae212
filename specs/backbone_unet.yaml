name: backbone_unet
description: A U-Net decoder on any convolutional spec. It scores every pixel, at any size.
input: [3, 224, 224]
params:
  backbone: resnet18  # a shipped spec, or a file
  classes: 2
  widths: [256, 128, 64, 32]
  # Where each level meets the backbone. A list takes the first that it has: ConvNeXt starts at 4.
  strides: [16, 8, 4, [2, 4]]

blocks:
  conv_bn:
    params: {out: ~}
    layers:
      - conv: {out: $out, kernel: 3, padding: half, bias: false, init: kaiming_fan_in}
      - batch_norm: {name: bn}
      - relu

  up:
    params:
      out: ~
      skip: {step: encoder, stride: "$strides[$i]"}
    layers:
      - concat:
          - upsample: {like: $skip}
          - use: $skip
      - conv_bn: {name: conv1, out: $out}
      - conv_bn: {name: conv2, out: $out}

layers:
  - spec: {name: encoder, file: $backbone, head: false, expect: [512, 7, 7]}
  - up: {name: decoder, repeat: len($widths), out: "$widths[$i]", expect: [32, 112, 112]}
  - conv: {name: head, out: $classes}
  - upsample: {like: input, mode: bilinear}

expect: {output: [2, 224, 224], parameters: 14_321_154, macs: 3_779_657_728}
