name: deeplabv3_resnet50
description: DeepLabv3 (Chen et al. 2017) on a dilated ResNet-50. It scores every pixel.
input: [3, 520, 520]
include: [resnet]
params:
  classes: 21
  depths: [3, 4, 6, 3]  # ResNet-101 has [3, 4, 23, 3]
  rates: [12, 24, 36]   # one branch of the pyramid for each
  width: 256
defaults:
  conv: {padding: half, bias: false}

blocks:
  conv_bn:
    params: {kernel: 1, dilation: 1}
    layers:
      - conv: {out: $width, kernel: $kernel, dilation: $dilation}
      - batch_norm: {name: bn}
      - relu

  aspp:  # atrous spatial pyramid pooling: the same map at several scales
    layers:
      - concat:
          - conv_bn: {name: point}
          - branch:
              name: atrous
              repeat: len($rates)
              layers: [conv_bn: {kernel: 3, dilation: "$rates[$i]"}]
          - - global_avg_pool: {keepdim: true}
            - conv_bn: {name: whole}
            - upsample: {like: backbone}
      - conv_bn: {name: project}
      - dropout: 0.5

layers:
  - sequence:
      name: backbone
      expect: [2048, 65, 65]
      layers:
        - conv: {name: conv1, out: 64, kernel: 7, stride: 2, init: kaiming_fan_out}
        - batch_norm: {name: bn1}
        - relu: {name: relu}
        - max_pool: {name: maxpool, kernel: 3, stride: 2, padding: 1}
        - bottleneck: {name: layer1, repeat: "$depths[0]", width: 64}
        - bottleneck: {name: layer2, repeat: "$depths[1]", width: 128, stride: 2 if $i == 0 else 1}
        # These two stages dilate where ResNet strides, so the map stays at an eighth.
        - bottleneck: {name: layer3, repeat: "$depths[2]", width: 256, dilation: 2 if $i else 1}
        - bottleneck: {name: layer4, repeat: "$depths[3]", width: 512, dilation: 4 if $i else 2}
  - aspp: {expect: [256, 65, 65]}
  - conv_bn: {name: refine, kernel: 3}
  - conv: {name: head, out: $classes, bias: true}
  - upsample: {like: input, mode: bilinear}

keys:  # from ours to torchvision's with three rates, so that its weights load
  aspp.whole.conv: classifier.0.convs.4.1
  aspp.whole.bn: classifier.0.convs.4.2
  aspp.atrous_{n}.0: aspp.convs_{n + 1}
  aspp.{part}.conv: aspp.{part}.0
  aspp.{part}.bn: aspp.{part}.1
  aspp.point: aspp.convs.0
  aspp.convs_{n}: aspp.convs.{n}
  aspp: classifier.0
  refine.conv: classifier.1
  refine.bn: classifier.2
  head: classifier.4
ignore_keys: [aux_classifier.*]
expect: {output: [21, 520, 520], parameters: 39_638_869, macs: 168_731_205_888}
