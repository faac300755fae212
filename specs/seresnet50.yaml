description: SE-ResNet-50 (Hu et al. 2017), key for key as timm's.
extends: resnet50
params: {reduction: 16}

blocks:
  squeeze_excite:  # weighs each channel by a gate that has seen the whole map
    layers:
      multiply:
        - identity
        - - global_avg_pool: {keepdim: true}
          - conv: {name: fc1, out: $in // $reduction, bias: true}
          - $activation
          - conv: {name: fc2, out: $in, bias: true}
          - sigmoid

patch:
  - {at: "**.bn3", after: {squeeze_excite: {name: se}}}

expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 28_088_024
  macs: 4_091_699_200
