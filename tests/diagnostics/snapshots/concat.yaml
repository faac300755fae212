input: [64, 147, 147]
layers:
  - concat:
      - conv: {out: 96, kernel: 3, stride: 2}
      - max_pool: {kernel: 3, stride: 2, padding: 1}
  - global_avg_pool
  - linear: 10
