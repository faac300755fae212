epochs: 4
max_steps: null
batch_size: 8
accumulate: 1
seed: 0
val_fraction: 0.25
optimizer: muon
lr: 0.0018
new_layer_boost: null
momentum: 0.9
weight_decay: 0.05
clip: null
schedule: linear
warmup_steps: 2
milestones: null
factor: 0.1
patience: 10
label_smoothing: 0.1
aux_weight: 0.3
ema: null
early_stop: null
freeze: []
augment: {crop: 1.0, shift: 0, flip: false, policy: null, erase: 0.0, mixup: 0.0, cutmix: 0.0}
preprocessing:
  mean: [0.2664, 0.2598, 0.2656]
  std: [0.1108, 0.1121, 0.1116]
  interpolation: bilinear
  fit: stretch
  centre: 1.0
device: auto
precision: fp32
workers: null
recompute: null
compile: false
checkpoint_minutes: 10.0
tensorboard: false
