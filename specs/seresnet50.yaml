description: SE-ResNet-50 (Hu et al. 2017), key for key as timm's.
extends: resnet
params: {block: se_bottleneck, depths: [3, 4, 6, 3], reduction: 16}

blocks:
  squeeze_excite:  # weighs each channel by a gate that has seen the whole map
    layers:
      multiply:
        - identity
        - - global_avg_pool: {keepdim: true}
          - [conv: {name: fc1, out: $in // $reduction, bias: true}, $activation]
          - [conv: {name: fc2, out: $in, bias: true}, sigmoid]

  se_bottleneck:
    params: {width: ~, stride: 1, inner: $width * $widen, out: $width * 4}
    layers:
      - residual:
          layers:
            - [conv: {name: conv1, out: $inner}, batch_norm: {name: bn1}, $activation]
            - conv: {name: conv2, kernel: 3, stride: $stride, groups: $groups}
            - [batch_norm: {name: bn2}, $activation]
            - [conv: {name: conv3, out: $out}, batch_norm: {name: bn3, init: $last_norm}]
            - squeeze_excite: {name: se}
          project:
            sequence: {name: downsample, layers: [conv: {out: $out, stride: $stride}, batch_norm]}
      - $activation

expect:
  steps: {layer1: [256, 56, 56], layer2: [512, 28, 28], layer3: [1024, 14, 14], layer4: [2048, 7, 7]}
  parameters: 28_088_024
  macs: 4_091_699_200
