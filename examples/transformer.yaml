description: The encoder-decoder transformer (Vaswani et al. 2017), with one shared vocabulary.
input:
  source: [40]
  target: [30]
  source_mask: [40]  # 0 where the source is padding
params: {vocabulary: 8000, width: 256, depth: 3, heads: 8, dropout: 0.1}
defaults:
  attention: {heads: $heads}

blocks:
  embed:
    layers:
      - embedding: {count: $vocabulary, out: $width, init: {normal: $width ** -0.5}}
      - scale: $width ** 0.5
      - sinusoidal_positions
      - dropout: $dropout

  feed_forward:
    layers:
      - residual: [linear: 4 * $in, relu, linear: $in, dropout: $dropout]
      - layer_norm

  encoder_layer:
    layers:
      - residual: [attention: {mask: source_mask}, dropout: $dropout]
      - layer_norm
      - feed_forward

  decoder_layer:
    layers:
      - residual: [attention: {name: to_self, causal: true}, dropout: $dropout]
      - layer_norm
      - residual:
          - attention: {name: to_source, context: encoder, mask: source_mask}
          - dropout: $dropout
      - layer_norm
      - feed_forward

layers:
  - embed: {name: embed}
  - encoder_layer: {name: encoder, repeat: $depth}
  - use: target
  - reuse: embed
  - decoder_layer: {name: decoder, repeat: $depth}
  - tied_linear: {to: embed.embedding}

expect: {output: [30, 8000]}
