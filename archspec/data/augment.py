"""Random changes to training images. Those that can work on a whole batch do, on the device."""

import math
from random import Random

import torch
from torch import Tensor
from torchvision.transforms import v2

from archspec.data.images import Picture, size_of
from archspec.data.preprocessing import Preprocessing
from archspec.runs.recipe import Augment

_POLICIES = {
    "trivial": v2.TrivialAugmentWide,
    "rand": v2.RandAugment,
    "auto": v2.AutoAugment,
    "augmix": v2.AugMix,
}
_ASPECT = math.log(4 / 3)


def random_crop(
    picture: Picture, least_area: float, preprocessing: Preprocessing, random: Random
) -> Picture:
    """A random part of the picture, at the input's size."""
    size = preprocessing.shape[1:]
    height, width = size_of(picture)
    most = (height, width)  # the largest part that has the proportions that validation sees
    if preprocessing.fit == "crop":
        most = (min(height, width * size[0] // size[1]), min(width, height * size[1] // size[0]))
    area, aspect = random.uniform(least_area, 1), math.exp(random.uniform(-_ASPECT, _ASPECT))
    rows = min(height, max(1, round(most[0] * math.sqrt(area / aspect))))
    columns = min(width, max(1, round(most[1] * math.sqrt(area * aspect))))
    top, left = random.randint(0, height - rows), random.randint(0, width - columns)
    part = v2.functional.crop(picture, top, left, rows, columns)
    if preprocessing.fit == "pad":
        return preprocessing.resize(part)
    return preprocessing.scale(part, size)


def apply_policy(images: Tensor, augment: Augment) -> Tensor:
    """The policy and the erasing, which torchvision draws for one image at a time."""
    steps = [_POLICIES[augment.policy]()] if augment.policy else []
    steps += [v2.RandomErasing(augment.erase)] if augment.erase else []
    if not steps:
        return images
    change = v2.Compose(steps)
    return torch.stack([change(image) for image in images])


def flip_and_shift(images: Tensor, augment: Augment) -> Tensor:
    if augment.flip:
        mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
        images = torch.where(mirrored, images.flip(3), images)
    return _shifted(images, augment.shift) if augment.shift else images


def mix(images: Tensor, labels: Tensor, classes: int, augment: Augment) -> tuple[Tensor, Tensor]:
    """Blend pairs of images by MixUp or CutMix. If it does, the labels become probabilities."""
    kinds = ((v2.MixUp, augment.mixup), (v2.CutMix, augment.cutmix))
    mixers = [kind(alpha=alpha, num_classes=classes) for kind, alpha in kinds if alpha]
    if mixers:
        images, labels = v2.RandomChoice(mixers)(images, labels)
    return images, labels


def _shifted(images: Tensor, most: int) -> Tensor:
    """Move each image by its own offset. The edge fills the gap, whatever its colour."""
    for axis in (2, 3):
        side = images.shape[axis]
        offsets = torch.randint(-most, most + 1, (len(images), 1), device=images.device)
        index = (torch.arange(side, device=images.device) + offsets).clamp_(0, side - 1)
        index = index[:, None, :, None] if axis == 2 else index[:, None, None, :]
        images = images.gather(axis, index.expand_as(images))
    return images
