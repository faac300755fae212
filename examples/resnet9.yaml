description: A 9-layer residual network for 32×32 images, which learns CIFAR-10 in a few epochs.
input: [3, 32, 32]
params: {classes: 10, width: 32}

blocks:
  conv_bn:
    params: {out: $in}
    layers:
      - conv: {out: $out, kernel: 3, padding: half, bias: false}
      - batch_norm
      - relu

layers:
  - conv_bn: $width
  - conv_bn: $width * 2
  - max_pool: 2
  - residual:
      - conv_bn
      - conv_bn
  - conv_bn: $width * 4
  - max_pool: 2
  - conv_bn: $width * 8
  - max_pool: 2
  - residual:
      - conv_bn
      - conv_bn
  - global_max_pool
  - linear: $classes
