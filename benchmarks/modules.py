"""Forward and backward of a built module against torchvision's or timm's, taking turns."""

import argparse
import time
from statistics import median

import timm
import torch
from torchvision import models

import archspec

ROWS = {  # the peer, the side, the batch size
    "resnet18": (models.resnet18, 96, 16),
    "resnet50": (models.resnet50, 224, 2),
    "inception_resnet_v2_tf": (lambda: timm.create_model("inception_resnet_v2"), 139, 4),
    "mobilenet_v2": (models.mobilenet_v2, 224, 4),
}


def step(model, x):
    started = time.perf_counter()
    model.zero_grad()
    model(x).sum().backward()
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    for name, (peer, side, batch_size) in ROWS.items():
        ours, theirs, x = archspec.build(name), peer(), torch.randn(batch_size, 3, side, side)
        ratios = []
        for turn in range(rounds + 2):
            order = (ours, theirs) if turn % 2 else (theirs, ours)
            seconds = {model: step(model, x) for model in order}
            ratios.append(seconds[ours] / seconds[theirs])
        print(f"{name:24}{median(ratios[2:]):.3f} of the peer's time", flush=True)


if __name__ == "__main__":
    main()
