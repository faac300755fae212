description: ResNet-18 for signals, such as ten seconds of a 12-lead ECG.
extends: resnet
input: [12, 1000]  # convolutions, pools and norms follow the rank of their input
params: {classes: 5}
expect:
  steps:
    layer1: [64, 250]
    layer2: [128, 125]
    layer3: [256, 63]
    layer4: [512, 32]
  parameters: 3_851_397
  macs: 175_197_696
