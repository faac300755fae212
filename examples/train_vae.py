"""Train vae.yaml on a folder that holds class folders of images, and draw new ones.

python examples/train_vae.py FOLDER runs/vae
"""

import sys
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision import datasets, transforms, utils

import archspec


def reconstruction(output, _labels, images):
    errors = binary_cross_entropy_with_logits(output["logits"], images, reduction="sum")
    return errors / len(images)


def divergence(output, _labels):
    """Of the codes from a standard normal distribution."""
    mean, log_variance = output["mean"], output["log_variance"]
    return (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2


def negative_elbo(output, labels, images):
    return reconstruction(output, labels, images) + divergence(output, labels)


def main(folder, out, epochs=10):
    steps = [transforms.Grayscale(), transforms.Resize((28, 28)), transforms.ToTensor()]
    run = archspec.train(
        Path(__file__).with_name("vae.yaml"),
        datasets.ImageFolder(folder, transforms.Compose(steps)),
        out,
        loss=negative_elbo,
        metrics=[reconstruction, divergence],
        epochs=int(epochs),
    )
    with torch.no_grad():
        drawn = run.model().decoder(torch.randn(64, 16)).sigmoid()
    utils.save_image(drawn, Path(out, "drawn.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
