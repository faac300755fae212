input: [3, 100, 100]
blocks:
  down: {params: {out: ~}, layers: [max_pool: 2, conv: {out: $out, kernel: 3, padding: 1}]}
  up:
    params: {out: ~, skip: ~}
    layers:
      - concat:
          - use: $skip
          - conv_transpose: {out: $out, kernel: 2, stride: 2}
      - conv: {out: $out, kernel: 3, padding: 1}
layers:
  - conv: {name: e1, out: 8}
  - down: {name: e2, out: 16}
  - down: {name: e3, out: 32}
  - down: {name: e4, out: 64}
  - up: {out: 32, skip: e3}
  - up: {out: 16, skip: e2}
  - up: {out: 8, skip: e1}
