description: ResNet-50 (He et al. 2015), key for key as torchvision's.
extends: resnet
params: {block: bottleneck, depths: [3, 4, 6, 3]}  # the stride is on the 3×3, as in "v1.5"
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 25_557_032
  macs: 4_089_184_256
