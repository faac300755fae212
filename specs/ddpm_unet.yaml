name: ddpm_unet
description: The U-Net that Ho et al. (2020) trained on CIFAR-10. It predicts the noise in an image.
input:
  sample: [3, 32, 32]  # each size must be a multiple of 8
  timestep: [1]
params:
  widths: [128, 256, 256, 256]  # one for each level
  depth: 2                      # blocks at each level, and one more on the way up
  attended: [1]                 # the levels with attention: here the one at 16×16
  dropout: 0.1
  last: len($widths) - 1
defaults:
  conv: {padding: half}
  group_norm: {groups: 32, eps: 1e-6}

blocks:
  resnet:
    params: {out: $in}
    layers:
      residual:
        layers:
          - group_norm: {name: norm1}
          - silu
          - conv: {name: conv1, out: $out, kernel: 3}
          - add:  # the step of the diffusion shifts each channel
              broadcast: true
              branches:
                - identity
                - - use: time_embedding
                  - linear: {name: time_emb_proj, out: $out}
                  - reshape: [$out, 1, 1]
          - group_norm: {name: norm2}
          - silu
          - dropout: $dropout
          - conv: {name: conv2, kernel: 3}
        project: {conv: {name: conv_shortcut, out: $out}}

  attend:  # every position to every other
    layers:
      residual:
        - group_norm: {name: group_norm}
        - tokens
        - attention: {heads: 1}
        - feature_map: {like: group_norm}

  unit:
    params: {level: ~}
    layers:
      - resnet: "$widths[$level]"
      - attend: {when: $level in $attended}

  down_level:
    params: {level: $i}
    layers:
      - identity: {name: entry}
      - unit: {name: units, repeat: $depth, level: $level}
      - conv: {name: downsample, kernel: 3, stride: 2, padding: same, when: $level < $last}

  up_unit:  # it meets the results of the way down in reverse, and then what entered them
    params: {level: ~, twin: "[units, $depth - 1 - $i] if $i < $depth else [entry]"}
    layers:
      - concat:
          - identity
          - use: "[down, $level] + $twin"
      - resnet: "$widths[$level]"
      - attend: {when: $level in $attended}

  up_level:
    params: {level: $last - $i}
    layers:
      - up_unit: {name: units, repeat: $depth + 1, level: $level}
      - sequence:
          name: upsample
          when: $level > 0
          layers:
            - upsample: 2
            - conv: {kernel: 3}

layers:
  - sequence:
      name: time_embedding
      layers:
        - use: timestep
        - timestep_embedding: "$widths[0]"
        - linear: {name: linear_1, out: "4 * $widths[0]"}
        - silu
        - linear: {name: linear_2, out: "4 * $widths[0]"}
        - silu
  - use: sample
  - conv: {name: conv_in, out: "$widths[0]", kernel: 3}
  - down_level: {name: down, repeat: len($widths), expect: [256, 4, 4]}
  - sequence:
      name: middle
      layers:
        - resnet
        - attend
        - resnet
  - up_level: {name: up, repeat: len($widths), expect: [128, 32, 32]}
  - group_norm: {name: conv_norm_out}
  - silu
  - conv: {name: conv_out, out: $in, kernel: 3}

keys:  # from ours to those of diffusers, so that its weights load
  "{side}.{level}.units.{n}.resnet": "{side}_blocks.{level}.resnets.{n}"
  "{side}.{level}.units.{n}.attend": "{side}_blocks.{level}.attentions.{n}"
  down.{level}.downsample: down_blocks.{level}.downsamplers.0.conv
  up.{level}.upsample.1: up_blocks.{level}.upsamplers.0.conv
  "{side}.{level}.attentions.{n}.attention.qkv":
    join:
      - "{side}.{level}.attentions.{n}.to_q"
      - "{side}.{level}.attentions.{n}.to_k"
      - "{side}.{level}.attentions.{n}.to_v"
  "{side}.{level}.attentions.{n}.attention.proj": "{side}.{level}.attentions.{n}.to_out.0"
  middle.1.attention.qkv: {join: [middle.1.to_q, middle.1.to_k, middle.1.to_v]}
  middle.1.attention.proj: middle.1.to_out.0
  middle.0: mid_block.resnets.0
  middle.1: mid_block.attentions.0
  middle.2: mid_block.resnets.1
expect: {output: [3, 32, 32], parameters: 35_746_307, macs: 6_221_856_768}
