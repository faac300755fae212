input: [3, 32, 32]
params: {width: 16, depth: 2}
blocks:
  spare: {layers: relu}
layers:
  - conv: {out: $width, kernel: 2, stride: 3}
  - batch_norm
  - residual: {repeat: 20, layers: conv, shortcut: conv}
