description: Wide ResNet-50-2 (Zagoruyko and Komodakis 2016), key for key as torchvision's.
extends: resnet
params:
  block: bottleneck
  depths: [3, 4, 6, 3]
  widen: 2  # inside the blocks; between them it is as wide as ResNet-50
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 68_883_240
  macs: 11_398_021_120
