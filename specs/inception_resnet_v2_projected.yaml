description: >-
  Inception-ResNet-v2 as PyTorch tutorials write it, with learned shortcuts. It barely trains.
extends: inception_resnet_v2
params: {scales: [1, 0.1, 0.1], after_sum: bn_relu}
defaults:
  residual:
    shortcut:
      conv: {name: shortcut}
  stem: {pool: 4, pool_padding: 1}
blocks:
  bn_relu:
    layers:
      - batch_norm
      - relu
allow: [needless-shortcut]  # they are the point of this variant; `archspec probe` shows their cost
expect:
  steps:
    stem: [384, 35, 35]
    stage_b: [1152, 17, 17]
    stage_c: [2144, 8, 8]
  parameters: 127_289_898
  macs: 26_558_796_832
