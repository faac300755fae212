description: Pre-activation ResNet-50 (He et al. 2016).
extends: resnet
params: {block: preact_bottleneck, depths: [3, 4, 6, 3]}
keys:  # from ours to timm's, so that the weights of its resnetv2_50 load
  conv1: stem.conv
  fc: head.fc
  layer{s}: stages.{s - 1}.blocks
  stages.{s}.blocks.0.downsample: stages.{s}.blocks.0.downsample.conv
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 25_549_352
  macs: 4_089_184_256
