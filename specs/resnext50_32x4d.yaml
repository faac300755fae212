description: ResNeXt-50 (Xie et al. 2016), key for key as torchvision's.
extends: resnet
params:
  block: bottleneck
  depths: [3, 4, 6, 3]
  groups: 32
  widen: 2  # which gives 32 groups of 4 channels in the first stage
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 25_028_904
  macs: 4_230_479_872
