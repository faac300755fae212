description: ResNet-101 (He et al. 2015), key for key as torchvision's.
extends: resnet
params: {block: bottleneck, depths: [3, 4, 23, 3]}  # ResNet-50 with a longer third stage
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 44_549_160
  macs: 7_801_405_440
