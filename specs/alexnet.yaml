name: alexnet
description: AlexNet in its one-tower form (Krizhevsky 2014), key for key as torchvision's.
input: [3, 224, 224]
params: {classes: 1000, dropout: 0.5}
defaults:
  max_pool: {kernel: 3, stride: 2}  # the windows overlap

layers:
  - sequence:
      name: features
      layers:
        - conv: {out: 64, kernel: 11, stride: 4, padding: 2}
        - relu
        - max_pool: {expect: [64, 27, 27]}
        - conv: {out: 192, kernel: 5, padding: half}
        - relu
        - max_pool: {expect: [192, 13, 13]}
        - conv: {out: 384, kernel: 3, padding: half}
        - relu
        - conv: {out: 256, kernel: 3, padding: half}
        - relu
        - conv: {out: 256, kernel: 3, padding: half}
        - relu
        - max_pool: {expect: [256, 6, 6]}
  - adaptive_avg_pool: {name: avgpool, size: 6}  # changes nothing at 224, and lets other sizes fit
  - flatten
  - sequence:
      name: classifier
      layers:
        - dropout: $dropout
        - linear: 4096
        - relu
        - dropout: $dropout
        - linear: 4096
        - relu
        - linear: $classes

expect: {output: [1000], parameters: 61_100_840, macs: 714_188_480}
