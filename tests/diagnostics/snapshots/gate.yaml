input: [16, 8, 8]
layers:
  - multiply: [identity, [global_avg_pool, sigmoid]]  # 게이트
