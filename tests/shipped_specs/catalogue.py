"""What the tests of the shipped specs share."""

import json
from pathlib import Path

import pytest

from archspec.spec import shipped_specs

# Measured on independent PyTorch implementations.
FIGURES = json.loads(Path(__file__).with_name("figures.json").read_text())
SHIPPED = sorted(shipped_specs())
NO_CLASSIFIERS = ("ddpm_unet", "fpn_resnet50", "gpt2")
WITH_CLASSES = [name for name in SHIPPED if name not in NO_CLASSIFIERS]
CONVOLUTIONAL = {*FIGURES, "res2net50"} - {"vit_b_16"}
QUICK = ("resnet18", "shufflenet_v2_x1_0", "squeezenet1_1", "mobilenet_v3_large", "resnet1d")


def cases(names):
    """All but a few small networks are slow."""
    return [pytest.param(n, marks=[] if n in QUICK else [pytest.mark.slow]) for n in names]


def small_input(name):
    if name == "resnet1d":
        return (12, 64)
    return (3, 75, 75) if name.startswith("inception") else (3, 64, 64)
