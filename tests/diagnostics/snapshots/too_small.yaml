input: [3, 16, 40]
layers:
  - conv: {kernel: 3, stride: 2, repeat: 3}
  - concat: [conv: {kernel: 3}, max_pool: {kernel: 3, stride: 1}]
