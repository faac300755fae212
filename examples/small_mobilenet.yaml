description: A small network of inverted residuals, as in MobileNetV2, for 32×32 images.
input: [3, 32, 32]
params: {classes: 10, width: 16}
defaults:
  conv: {padding: half, bias: false}

blocks:
  inverted:
    params: {out: $in, stride: 1}
    layers:
      - conv: $in * 3
      - batch_norm
      - relu
      - conv: {kernel: 3, stride: $stride, groups: depthwise}
      - batch_norm
      - relu
      - conv: $out
      - batch_norm

layers:
  - conv: {out: $width, kernel: 3}
  - batch_norm
  - relu
  - inverted: {out: $width * 2, stride: 2}
  - residual: [inverted]
  - inverted: {out: $width * 4, stride: 2}
  - residual: [inverted]
  - inverted: {out: $width * 6, stride: 2}
  - conv: $width * 16
  - batch_norm
  - relu
  - global_avg_pool
  - linear: $classes
