name: tiny
input: [3, 8, 8]
params: {classes: 10, dropout: 0.2, norm: batch_norm}
blocks:
  unit:
    params: {stride: 2}
    layers:
      - conv: {out: 8, kernel: 3, stride: $stride, padding: half, bias: false}
      - $norm
      - relu
      - dropout: $dropout
layers:
  - unit: {name: body, repeat: 3}   # it ends with batch norm on a 1×1 map
  - global_avg_pool
  - linear: {name: fc, out: $classes}
