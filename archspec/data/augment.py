"""Random augmentation of training images. Where it can, it runs on a batch, on the device."""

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
_LOG_ASPECT = math.log(4 / 3)  # the most by which a crop's proportions change, either way


def random_crop(
    picture: Picture, least_area: float, preprocessing: Preprocessing, random: Random
) -> Picture:
    """A random part of the picture, at the input's size."""
    box = crop_box(size_of(picture), least_area, preprocessing, random)
    part = v2.functional.crop(picture, *box)
    if preprocessing.fit == "pad":
        return preprocessing.resize(part)
    return preprocessing.scale(part, preprocessing.shape[1:])


def crop_box(
    whole: tuple[int, int], least_area: float, preprocessing: Preprocessing, random: Random
) -> tuple[int, int, int, int]:
    """Draw a random crop of an image of the size `whole`: its top, left, rows and columns."""
    height, width = whole
    size = preprocessing.shape[1:]
    most = (height, width)  # the largest part that has the proportions that validation sees
    if preprocessing.fit == "crop":
        most = (min(height, width * size[0] // size[1]), min(width, height * size[1] // size[0]))
    area = random.uniform(least_area, 1)
    aspect = math.exp(random.uniform(-_LOG_ASPECT, _LOG_ASPECT))
    rows = min(height, max(1, round(most[0] * math.sqrt(area / aspect))))
    columns = min(width, max(1, round(most[1] * math.sqrt(area * aspect))))
    return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns


def apply_policy(images: Tensor, augment: Augment) -> Tensor:
    """Apply the policy and random erasing, which torchvision draws for one image at a time."""
    steps = []
    if augment.policy:
        steps.append(_POLICIES[augment.policy]())
    if augment.erase:
        steps.append(v2.RandomErasing(augment.erase))
    if not steps:
        return images
    change = v2.Compose(steps)
    return torch.stack([change(image) for image in images])


def flip_and_shift(augment: Augment, *maps: Tensor) -> list[Tensor]:
    """Flip and shift each sample at random, alike in all `maps`: images, and perhaps masks.

    Each of the `maps` has the axes batch, channels, height and width.
    """
    count, device = len(maps[0]), maps[0].device
    moved = list(maps)
    if augment.flip:
        mirrored = torch.rand(count, 1, 1, 1, device=device) < 0.5
        moved = [torch.where(mirrored, each.flip(3), each) for each in moved]
    if augment.shift:
        for axis in (2, 3):
            offsets = torch.randint(-augment.shift, augment.shift + 1, (count, 1), device=device)
            moved = [_shifted(each, axis, offsets) for each in moved]
    return moved


def mix(images: Tensor, labels: Tensor, classes: int, augment: Augment) -> tuple[Tensor, Tensor]:
    """Blend pairs of images by MixUp or CutMix, if set. The labels then become probabilities."""
    kinds = ((v2.MixUp, augment.mixup), (v2.CutMix, augment.cutmix))
    mixers = [kind(alpha=alpha, num_classes=classes) for kind, alpha in kinds if alpha]
    if mixers:
        images, labels = v2.RandomChoice(mixers)(images, labels)
    return images, labels


def _shifted(images: Tensor, axis: int, offsets: Tensor) -> Tensor:
    """Move each image by its own offset. The edge fills the gap, whatever its colour."""
    side = images.shape[axis]
    index = (torch.arange(side, device=images.device) + offsets).clamp_(0, side - 1)
    index = index[:, None, :, None] if axis == 2 else index[:, None, None, :]
    return images.gather(axis, index.expand_as(images))
