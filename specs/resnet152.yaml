description: ResNet-152 (He et al. 2015), key for key as torchvision's.
extends: resnet
params: {block: bottleneck, depths: [3, 8, 36, 3]}  # ResNet-50 with longer middle stages
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 60_192_808
  macs: 11_513_626_624
