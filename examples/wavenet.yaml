description: WaveNet (van den Oord et al. 2016). At each sample of sound, it scores the next one.
input: [4000]  # samples, each one of `levels` whole numbers
params: {levels: 256, width: 32, skip: 256, depth: 20, cycle: 10}

blocks:
  layer:
    layers:
      - identity: {name: entry}
      - conv: {out: 2 * $in, kernel: 2, dilation: 2 ** ($i % $cycle), padding: causal}
      - multiply:
          name: gated
          branches:
            - - split: {parts: 2, take: 0}
              - tanh
            - - split: {parts: 2, take: 1}
              - sigmoid
      # Nothing would read the last layer's sum.
      - add: {branches: [conv: $in, use: entry], when: $i < $depth - 1}

layers:
  - embedding: {count: $levels, out: $width}
  - feature_map
  - layer: {name: stack, repeat: $depth}
  - add:  # what every layer found
      - branch:
          repeat: $depth
          layers:
            - use: [stack, $i, gated]
            - conv: $skip
  - relu
  - conv: $skip
  - relu
  - conv: $levels

expect: {output: [256, 4000]}
