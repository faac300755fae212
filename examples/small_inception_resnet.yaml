description: A small Inception-ResNet for 32×32 images, on which to try residual scales.
include: [inception_resnet_v2]  # for its `conv_bn`
input: [3, 32, 32]
params: {classes: 10, scale: 0.1, depth: 3}

blocks:
  mixed:
    layers:
      - residual:
          scale: $scale
          layers:
            - concat:
                - conv_bn: $in // 4
                - - conv_bn: $in // 4
                  - conv_bn: {out: $in // 4, kernel: 3}
            - conv: $in
      - relu
  reduction:
    layers:
      concat:
        - conv_bn: {out: $in, kernel: 3, stride: 2}
        - max_pool: 2

layers:
  - conv_bn: {name: stem, out: 32, kernel: 3, stride: 2}
  - reduction
  - mixed: {name: stage_a, repeat: $depth}
  - reduction
  - mixed: {name: stage_b, repeat: $depth}
  - global_avg_pool
  - linear: {name: fc, out: $classes}
