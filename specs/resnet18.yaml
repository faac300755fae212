description: ResNet-18 (He et al. 2015), key for key as torchvision's.
extends: resnet  # whose defaults are this network: basic blocks, two in each stage
expect:
  steps:
    layer1: [64, 56, 56]
    layer2: [128, 28, 28]
    layer3: [256, 14, 14]
    layer4: [512, 7, 7]
  parameters: 11_689_512
  macs: 1_814_073_344
