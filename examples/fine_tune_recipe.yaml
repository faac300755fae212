# Fine-tune ImageNet weights on a folder of photographs, with one folder for each class.
#   archspec train resnet18 --weights hf:timm/resnet18.a1_in1k --data photos \
#       --recipe examples/fine_tune_recipe.yaml --out runs/photos
# The head is new, and images are prepared as they were for those weights.
epochs: 10
freeze: [conv1, bn1, layer1, layer2]    # `[backbone]` would train the head alone
augment: {crop: 0.5, flip: true}        # flip only if a mirror image keeps its class
