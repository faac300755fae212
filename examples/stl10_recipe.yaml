# The classic recipe for Inception-ResNet-v2 on STL10. The spec's input resizes the images to 299.
#   archspec train inception_resnet_v2 --data stl10 \
#     --recipe examples/stl10_recipe.yaml --out runs/stl10
epochs: 5
batch_size: 8
optimizer: adam
lr: 1e-3
warmup_steps: 0
schedule: plateau
factor: 0.1
patience: 10        # longer than the run, so it acts only with more --epochs
label_smoothing: 0
augment: {}
