description: Res2Net-50 (Gao et al. 2019), whose blocks work at several scales.
extends: resnet
params:
  block: bottle2neck
  depths: [3, 4, 6, 3]
  scale: 4        # the parts that a block divides its channels into
  base_width: 26  # of one part, in the first stage

blocks:
  bottle2neck:
    params:
      width: ~
      stride: 1
      out: $width * 4
      is_first: $stride > 1 or $in != $out  # of its stage; there, no part feeds the next
      convolved: max(1, $scale - 1)         # the last part goes without
    layers:
      - residual:
          layers:
            - conv: {name: conv1, out: floor($width * $base_width / 64) * $scale}
            - batch_norm: {name: bn1}
            - $activation: {name: parts}
            - one_scale: {name: scales, repeat: $convolved, stride: $stride, chained: not $is_first}
            - concat:
                - branch:
                    repeat: $convolved
                    layers: [use: [scales, $i]]
                - branch:
                    when: $scale > 1
                    layers:
                      - use: parts
                      - split: {parts: $scale, take: $scale - 1}
                      - avg_pool: {kernel: 3, stride: $stride, padding: 1, when: $is_first}
            - conv: {name: conv3, out: $out}
            - batch_norm: {name: bn3, init: $last_norm}
          project:
            sequence:
              name: downsample
              layers:
                - conv: {out: $out, stride: $stride}
                - batch_norm
      - $activation

  one_scale:  # its own part, plus the result for the part before
    params: {stride: ~, chained: ~}
    layers:
      - add:
          - branch:
              when: $chained and $i > 0
              layers: [identity]
          - - use: parts
            - split: {parts: $scale, take: $i}
      - conv: {kernel: 3, stride: $stride, groups: $groups}
      - batch_norm: {name: bn}
      - $activation

keys:  # from ours to timm's, so that its weights load
  layer{s}.{n}.scales.{k}.conv: layer{s}.{n}.convs.{k}
  layer{s}.{n}.scales.{k}.bn: layer{s}.{n}.bns.{k}
expect:
  steps:
    layer1: [256, 56, 56]
    layer2: [512, 28, 28]
    layer3: [1024, 14, 14]
    layer4: [2048, 7, 7]
  parameters: 25_699_120
  macs: 4_255_166_464
