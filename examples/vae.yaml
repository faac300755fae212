description: A variational autoencoder (Kingma and Welling 2013) for images of 28×28.
input: [1, 28, 28]
params: {latent: 16}
defaults:
  conv: {kernel: 4, stride: 2, padding: 1}
  conv_transpose: {kernel: 4, stride: 2, padding: 1}

layers:
  - sequence:
      name: encoder
      layers:
        - conv: 32
        - relu
        - conv: 64
        - relu
        - flatten
  - linear: {name: mean, out: $latent}
  - use: encoder
  - linear: {name: log_variance, out: $latent}
  - add:  # a draw from that normal distribution, through which gradients pass
      name: z
      branches:
        - use: mean
        - multiply: [[scale: 0.5, exp], noise]
  - sequence:
      name: decoder
      layers:
        - linear: 3136
        - relu
        - reshape: [64, 7, 7]
        - conv_transpose: 32
        - relu
        - conv_transpose: $in

outputs: {logits: decoder, mean: mean, log_variance: log_variance}
expect: {output: [1, 28, 28]}
