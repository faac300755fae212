"""Classify two real photographs with ImageNet weights. Needs `pip install scikit-image`."""

from importlib.resources import files

import archspec

PHOTOGRAPHS = [files("skimage.data") / name for name in ("chelsea.png", "coffee.png")]
WEIGHTS = [
    ("resnet18", "hf:timm/resnet18.a1_in1k"),
    ("resnet50", "hf:timm/resnet50.a1_in1k"),
    ("resnet50", "hf:microsoft/resnet-50"),
    ("vit_b_16", "hf:google/vit-base-patch16-224"),
    ("inception_resnet_v2_tf", "hf:timm/inception_resnet_v2.tf_in1k"),
]

for spec, weights in WEIGHTS:
    predictions = archspec.predict(spec, PHOTOGRAPHS, top=1, weights=weights)
    for photograph, prediction in zip(PHOTOGRAPHS, predictions, strict=True):
        label, probability = prediction.top[0]
        print(f"{spec:24}{photograph.name:14}{label} ({probability:.0%})")
