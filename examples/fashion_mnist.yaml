# archspec train examples/fashion_mnist.yaml --data fashion_mnist --out runs/fashion
name: small_resnet
description: A residual network for small images. It keeps their detail, with no strided stem.
input: [1, 28, 28]
params: {classes: 10, width: 32}

blocks:
  conv_bn:
    params: {out: ~}
    layers:
      - conv: {out: $out, kernel: 3, padding: half, bias: false}
      - batch_norm: {name: bn}
      - relu

  stage:
    params: {out: ~}
    layers:
      - conv: {out: $out, kernel: 3, padding: half, bias: false}
      - max_pool: 2
      - batch_norm: {name: bn}
      - relu
      - residual:
          - conv_bn: $out

layers:
  - conv_bn: {name: stem, out: $width}
  - stage: {name: stage1, out: $width * 2, expect: [64, 14, 14]}
  - stage: {name: stage2, out: $width * 4, expect: [128, 7, 7]}
  - global_avg_pool
  - linear: {name: fc, out: $classes}
