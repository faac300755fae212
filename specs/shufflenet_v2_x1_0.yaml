name: shufflenet_v2_x1_0
description: ShuffleNet V2 at width 1.0 (Ma et al. 2018), key for key as torchvision's.
input: [3, 224, 224]
params:
  classes: 1000
  depths: [4, 8, 4]
  widths: [116, 232, 464]  # width 0.5 has [48, 96, 192], and width 1.5 [176, 352, 704]
defaults:
  conv: {padding: half, bias: false}

blocks:
  # It works on half the channels and passes the rest by. A stage's first unit works on all.
  shuffle_unit:
    params: {out: ~, stride: 2 if $i == 0 else 1}
    layers:
      - concat:
          - - split: {take: 0, when: $stride == 1}
            - sequence:
                name: branch1
                when: $stride > 1
                layers:
                  - conv: {kernel: 3, stride: $stride, groups: depthwise}
                  - batch_norm
                  - conv: $out / 2
                  - batch_norm
                  - relu
          - - split: {take: 1, when: $stride == 1}
            - sequence:
                name: branch2
                layers:
                  - conv: $out / 2
                  - batch_norm
                  - relu
                  - conv: {kernel: 3, stride: $stride, groups: depthwise}
                  - batch_norm
                  - conv
                  - batch_norm
                  - relu
      - channel_shuffle: 2

layers:
  - sequence:
      name: conv1
      layers:
        - conv: {out: 24, kernel: 3, stride: 2}
        - batch_norm
        - relu
  - max_pool: {name: maxpool, kernel: 3, stride: 2, padding: 1, expect: [24, 56, 56]}
  - shuffle_unit: {name: stage2, repeat: "$depths[0]", out: "$widths[0]", expect: [116, 28, 28]}
  - shuffle_unit: {name: stage3, repeat: "$depths[1]", out: "$widths[1]", expect: [232, 14, 14]}
  - shuffle_unit: {name: stage4, repeat: "$depths[2]", out: "$widths[2]", expect: [464, 7, 7]}
  - sequence:
      name: conv5
      layers:
        - conv: 1024
        - batch_norm
        - relu
  - global_avg_pool
  - linear: {name: fc, out: $classes}

expect: {output: [1000], parameters: 2_278_604, macs: 144_907_992}
