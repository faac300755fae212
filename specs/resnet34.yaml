description: ResNet-34 (He et al. 2015), key for key as torchvision's.
extends: resnet
params: {depths: [3, 4, 6, 3]}  # of basic blocks
expect:
  steps:
    layer1: [64, 56, 56]
    layer2: [128, 28, 28]
    layer3: [256, 14, 14]
    layer4: [512, 7, 7]
  parameters: 21_797_672
  macs: 3_663_761_408
