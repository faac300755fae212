name: fpn_resnet50
description: >-
  A feature pyramid (Lin et al. 2017) on ResNet-50, with torchvision's names for its maps.
input: [3, 224, 224]
params:
  backbone: resnet50  # any convolutional spec that has these strides
  strides: [32, 16, 8, 4]
  width: 256
defaults:
  conv: {out: $width, padding: half}

blocks:
  merge:  # the backbone's map at one stride, plus all that lies above it
    params:
      map: {step: body, stride: "$strides[$i]"}
    layers:
      add:
        - - use: $map
          - conv: {name: lateral}
        - branch:
            when: $i > 0
            layers: [upsample: {like: $map}]

  level:  # counted from the finest
    layers:
      - use: [top_down, 3 - $i]
      - conv: {kernel: 3}

layers:
  - spec: {name: body, file: $backbone, head: false, expect: [2048, 7, 7]}
  - merge: {name: top_down, repeat: 4, expect: [256, 56, 56]}
  - level: {name: levels, repeat: 4, expect: [256, 7, 7]}
  - max_pool: {name: pool, kernel: 1, stride: 2, expect: [256, 4, 4]}

outputs: {"0": levels.0, "1": levels.1, "2": levels.2, "3": levels.3, pool: pool}
keys:  # from ours to torchvision's, so that its weights load
  top_down.{n}.lateral: fpn.inner_blocks.{3 - n}.0
  levels.{n}.conv: fpn.layer_blocks.{n}.0
expect: {output: [256, 56, 56], parameters: 26_852_416, macs: 6_929_104_896}
