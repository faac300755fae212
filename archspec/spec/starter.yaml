description: A small residual network to start from.
input: [3, 32, 32]  # one sample, channels first
params: {classes: 10, width: 32, depth: 2}  # try `--set depth=4`
defaults:
  conv: {kernel: 3, padding: half, bias: false}

blocks:
  basic:
    params: {out: ~, stride: 1}  # ~ marks a required parameter
    layers:
      - residual:
          layers:
            - conv: {out: $out, stride: $stride}  # input channels are never written
            - batch_norm
            - relu
            - conv: $out
            - batch_norm
          project:  # built only where the shapes differ
            - conv: {out: $out, kernel: 1, stride: $stride}
            - batch_norm
      - relu

layers:
  - conv: {name: stem, out: $width}
  - batch_norm
  - relu
  - basic: {name: stage1, repeat: $depth, out: $width}
  - basic: {name: stage2, repeat: $depth, out: $width * 2, stride: 2 if $i == 0 else 1}
  - basic: {name: stage3, repeat: $depth, out: $width * 4, stride: 2 if $i == 0 else 1}
  - global_avg_pool
  - linear: {name: fc, out: $classes}

expect: {output: [$classes]}
