name: tiny
input: [3, 10, 10]
params: {classes: 3, dropout: 0.1, norm: batch_norm}
blocks:
  unit:
    params: {stride: 2}
    layers:
    - conv: {out: 8, kernel: 3, stride: $stride, padding: half, bias: false}
    - $norm
    - relu
    - {dropout: $dropout}
layers:
- unit: {name: body, repeat: 3}
- global_avg_pool
- linear: {name: fc, out: $classes}
allow: [unused-block, unused-parameter]
