# archspec train examples/fashion_mnist.yaml --data fashion_mnist --out runs/fashion
name: small_resnet
description: >-
  A residual network for small images. It convolves before it pools, to keep their detail.
input: [1, 28, 28]
params: {classes: 10, width: 48}
defaults:
  conv: {kernel: 3, padding: half, bias: false}

blocks:
  stage:
    params: {out: ~}
    layers:
      - conv: $out
      - max_pool: {kernel: 2, ceil_mode: true}
      - batch_norm
      - relu
      - residual: [conv, batch_norm, relu]

layers:
  - stage: {name: stage1, out: $width, expect: [48, 14, 14]}
  - stage: {name: stage2, out: $width * 2, expect: [96, 7, 7]}
  - stage: {name: stage3, out: $width * 4, expect: [192, 4, 4]}
  - global_avg_pool
  - linear: {name: fc, out: $classes}
