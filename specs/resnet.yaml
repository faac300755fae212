name: resnet
description: The ResNet family (He et al. 2015 and 2016), with torchvision's keys.
input: [3, 224, 224]
params:
  block: basic                # or bottleneck, preact_basic, preact_bottleneck
  depths: [2, 2, 2, 2]
  widths: [64, 128, 256, 512]
  classes: 1000
  activation: relu
  zero_init_residual: false   # start each block as the identity
  groups: 1                   # of a bottleneck's 3×3, as in ResNeXt
  widen: 1                    # multiplies a bottleneck's inner width
  # These follow from the ones above.
  preact: $block in [preact_basic, preact_bottleneck]
  last_norm: zeros if $zero_init_residual else ones
  last_conv: zeros if $zero_init_residual else kaiming_fan_out
defaults:
  conv: {padding: half, bias: false, init: kaiming_fan_out}

blocks:
  basic:
    params: {width: ~, stride: 1, out: $width}
    layers:
      - residual:
          layers:
            - conv: {name: conv1, out: $width, kernel: 3, stride: $stride}
            - batch_norm: {name: bn1}
            - $activation
            - conv: {name: conv2, out: $out, kernel: 3}
            - batch_norm: {name: bn2, init: $last_norm}
          project:  # built only where the shapes differ
            sequence:
              name: downsample
              layers:
                - conv: {out: $out, stride: $stride}
                - batch_norm
      - $activation

  bottleneck:
    params: {width: ~, stride: 1, inner: $width * $widen, out: $width * 4, dilation: 1}
    layers:
      - residual:
          layers:
            - conv: {name: conv1, out: $inner}
            - batch_norm: {name: bn1}
            - $activation
            - conv: {name: conv2, kernel: 3, stride: $stride, dilation: $dilation, groups: $groups}
            - batch_norm: {name: bn2}
            - $activation
            - conv: {name: conv3, out: $out}
            - batch_norm: {name: bn3, init: $last_norm}
          project:
            sequence:
              name: downsample
              layers:
                - conv: {out: $out, stride: $stride}
                - batch_norm
      - $activation

  preact_basic:  # norm and activation come before each convolution, and nothing follows the sum
    params: {width: ~, stride: 1, out: $width}
    layers:
      residual:
        layers:
          - batch_norm: {name: norm1}
          - $activation: {name: act1}
          - conv: {name: conv1, out: $width, kernel: 3, stride: $stride}
          - batch_norm: {name: norm2}
          - $activation
          - conv: {name: conv2, out: $out, kernel: 3, init: $last_conv}
        project:
          - use: act1  # a projection starts from the activated input
          - conv: {name: downsample, out: $out, stride: $stride}

  preact_bottleneck:
    params: {width: ~, stride: 1, inner: $width * $widen, out: $width * 4, dilation: 1}
    layers:
      residual:
        layers:
          - batch_norm: {name: norm1}
          - $activation: {name: act1}
          - conv: {name: conv1, out: $inner}
          - batch_norm: {name: norm2}
          - $activation
          - conv: {name: conv2, kernel: 3, stride: $stride, dilation: $dilation, groups: $groups}
          - batch_norm: {name: norm3}
          - $activation
          - conv: {name: conv3, out: $out, init: $last_conv}
        project:
          - use: act1
          - conv: {name: downsample, out: $out, stride: $stride}

layers:
  - conv: {name: conv1, out: "$widths[0]", kernel: 7, stride: 2}
  - sequence:
      when: not $preact
      layers:
        - batch_norm: {name: bn1}
        - $activation
  - max_pool: {name: maxpool, kernel: 3, stride: 2, padding: 1, expect: [64, 56, 56]}

  - $block:
      name: layer1
      repeat: $depths[0]
      width: $widths[0]
      expect: [64, 56, 56]
  - $block:
      name: layer2
      repeat: $depths[1]
      width: $widths[1]
      stride: 2 if $i == 0 else 1
      expect: [128, 28, 28]
  - $block:
      name: layer3
      repeat: $depths[2]
      width: $widths[2]
      stride: 2 if $i == 0 else 1
      expect: [256, 14, 14]
  - $block:
      name: layer4
      repeat: $depths[3]
      width: $widths[3]
      stride: 2 if $i == 0 else 1
      expect: [512, 7, 7]

  - sequence:
      when: $preact
      layers:
        - batch_norm: {name: norm}
        - $activation
  - global_avg_pool: {name: avgpool}
  - linear: {name: fc, out: $classes}

keys:  # from ours to those of transformers, so that its weights load too
  conv1: resnet.embedder.embedder.convolution
  bn1: resnet.embedder.embedder.normalization
  layer{s}.{n}.conv{k}: layer{s}.{n}.layer.{k - 1}.convolution
  layer{s}.{n}.bn{k}: layer{s}.{n}.layer.{k - 1}.normalization
  layer{s}.{n}.downsample.0: layer{s}.{n}.shortcut.convolution
  layer{s}.{n}.downsample.1: layer{s}.{n}.shortcut.normalization
  layer{s}: resnet.encoder.stages.{s - 1}.layers
  fc: classifier.1

expect: {output: [1000], parameters: 11_689_512, macs: 1_814_073_344}
