description: A small classifier with two ops from blur.py. Give that file with --plugin.
input: [3, 32, 32]
params: {classes: 10}

blocks:
  stage:
    params: {out: ~}
    layers:
      - conv: {out: $out, kernel: 3, padding: half, bias: false}
      - batch_norm
      - squared_relu: 0.5
      - blur_pool: {stride: 2, taps: 5}

layers:
  - stage: {name: stage1, out: 16, expect: [16, 16, 16]}
  - stage: {name: stage2, out: 32, expect: [32, 8, 8]}
  - global_avg_pool
  - linear: {name: fc, out: $classes}
