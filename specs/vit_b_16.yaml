name: vit_b_16
description: ViT-Base on patches of 16 (Dosovitskiy et al. 2020).
input: [3, 224, 224]
params:
  classes: 1000
  patch: 16
  width: 768  # ViT-L has width 1024, depth 24 and 16 heads
  depth: 12
  heads: 12
  dropout: 0.0
  attention_dropout: 0.0
  eps: 1e-6  # transformers has 1e-12
defaults:
  layer_norm: {eps: $eps, axis: -1}

blocks:
  encoder_block:
    layers:
      - residual:
          - layer_norm: {name: ln_1}
          - attention: {name: self_attention, heads: $heads, dropout: $attention_dropout}
          - dropout: $dropout
      - residual:
          - layer_norm: {name: ln_2}
          - sequence:
              name: mlp
              layers:
                - linear: {out: 4 * $width, axis: -1, init: xavier_uniform}
                - gelu
                - dropout: $dropout
                - linear: {out: $width, axis: -1, init: xavier_uniform}
                - dropout: $dropout

layers:
  - conv:
      name: conv_proj
      out: $width
      kernel: $patch
      stride: $patch
      init: {trunc_normal: ($in * $patch ** 2) ** -0.5}
  - tokens: {expect: [196, 768]}  # one for each patch
  - concat:
      axis: 0
      branches:
        - learned: {name: class_token, shape: [1, $width]}
        - identity
  - add:
      - identity
      - learned: {name: pos_embedding, init: {normal: 0.02}}
  - dropout: $dropout
  - encoder_block: {name: encoder, repeat: $depth, expect: [197, 768]}
  - layer_norm: {name: ln}
  - select: 0  # the class token
  - linear: {name: head, out: $classes, init: zeros}

keys:  # so that the weights of other implementations load
  - # torchvision
    class_token.weight: class_token
    encoder.{n}.self_attention.qkv.{tensor}: encoder.{n}.self_attention.in_proj_{tensor}
    encoder.{n}.self_attention.proj: encoder.{n}.self_attention.out_proj
    encoder.{n}: encoder.layers.encoder_layer_{n}
    pos_embedding.weight: encoder.pos_embedding
    ln: encoder.ln
    head: heads.head
  - # the files of transformers
    conv_proj: vit.embeddings.patch_embeddings.projection
    class_token.weight: vit.embeddings.cls_token
    pos_embedding.weight: vit.embeddings.position_embeddings
    encoder.{n}.ln_1: encoder.{n}.layernorm_before
    encoder.{n}.self_attention.qkv:
      join:
        - encoder.{n}.attention.attention.query
        - encoder.{n}.attention.attention.key
        - encoder.{n}.attention.attention.value
    encoder.{n}.self_attention.proj: encoder.{n}.attention.output.dense
    encoder.{n}.ln_2: encoder.{n}.layernorm_after
    encoder.{n}.mlp.0: encoder.{n}.intermediate.dense
    encoder.{n}.mlp.3: encoder.{n}.output.dense
    encoder: vit.encoder.layer
    ln: vit.layernorm
    head: classifier
expect: {output: [1000], parameters: 86_567_656, macs: 17_563_828_224}
