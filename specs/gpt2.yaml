name: gpt2
description: GPT-2 (Radford et al. 2019). At each token, it scores every possible next one.
input: [1024]  # the numbers of the tokens; the module takes any length up to `context`
params:
  vocabulary: 50257
  context: 1024
  width: 768  # the medium size has width 1024, depth 24 and 16 heads
  depth: 12
  heads: 12
  dropout: 0.1
defaults:
  linear: {init: {normal: 0.02}}

blocks:
  decoder_block:
    layers:
      - residual:
          - layer_norm: {name: ln_1}
          - attention: {name: attn, heads: $heads, causal: true, dropout: $dropout}
          - dropout: $dropout
      - residual:
          - layer_norm: {name: ln_2}
          - linear: {name: c_fc, out: 4 * $in}
          - gelu: tanh
          # Smaller, so that the sum of all the branches starts at the same size at any depth.
          - linear: {name: c_proj, out: $in, init: {normal: 0.02 / (2 * $depth) ** 0.5}}
          - dropout: $dropout

layers:
  - embedding: {name: wte, count: $vocabulary, out: $width, init: {normal: 0.02}}
  - position_embedding: {name: wpe, count: $context, expect: [1024, 768]}
  - dropout: $dropout
  - decoder_block: {name: h, repeat: $depth, expect: [1024, 768]}
  - layer_norm: {name: ln_f}
  - tied_linear: {name: lm_head, to: wte}

keys:
  - # OpenAI's files store each matrix the other way round
    h.{n}.attn.qkv: {key: "h.{n}.attn.c_attn", transpose: true}
    h.{n}.attn.proj: {key: "h.{n}.attn.c_proj", transpose: true}
    h.{n}.c_{part}: {key: "h.{n}.mlp.c_{part}", transpose: true}
  - # the same within GPT2LMHeadModel of transformers
    h.{n}.attn.qkv: {key: "h.{n}.attn.c_attn", transpose: true}
    h.{n}.attn.proj: {key: "h.{n}.attn.c_proj", transpose: true}
    h.{n}.c_{part}: {key: "h.{n}.mlp.c_{part}", transpose: true}
    "{module}": transformer.{module}
ignore_keys: [lm_head.weight, "*.attn.bias", "*.attn.masked_bias"]  # the tied copy, and masks
expect: {output: [1024, 50257], parameters: 124_439_808, macs: 145_824_153_600}
