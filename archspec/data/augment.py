"""Random changes to training images. Those that can work on a whole batch do, on the device."""

import math
from random import Random
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torchvision.transforms import v2

from archspec.data.images import Picture, size_of
from archspec.data.preprocessing import Preprocessing
from archspec.syntax import StrictModel

_POLICIES = {
    "trivial": v2.TrivialAugmentWide,
    "rand": v2.RandAugment,
    "auto": v2.AutoAugment,
    "augmix": v2.AugMix,
}
_ASPECT = math.log(4 / 3)


class Augment(StrictModel):
    crop: Annotated[float, Field(ge=0.01, le=1)] = 1.0  # the least part of the area that is kept
    shift: Annotated[int, Field(ge=0, le=1024)] = 0  # pixels
    flip: bool = False
    policy: Literal["trivial", "rand", "auto", "augmix"] | None = None
    erase: Annotated[float, Field(ge=0, le=1)] = 0.0  # the chance for each image
    mixup: Annotated[float, Field(ge=0)] = 0.0  # alpha
    cutmix: Annotated[float, Field(ge=0)] = 0.0

    def cut(self, picture: Picture, preprocessing: Preprocessing, random: Random) -> Picture:
        """A random part of the picture, at the input's size."""
        size = preprocessing.shape[1:]
        height, width = size_of(picture)
        most = (height, width)  # the largest part that has the proportions that validation sees
        if preprocessing.fit == "crop":
            most = (
                min(height, width * size[0] // size[1]),
                min(width, height * size[1] // size[0]),
            )
        area, aspect = random.uniform(self.crop, 1), math.exp(random.uniform(-_ASPECT, _ASPECT))
        rows = min(height, max(1, round(most[0] * math.sqrt(area / aspect))))
        columns = min(width, max(1, round(most[1] * math.sqrt(area * aspect))))
        top, left = random.randint(0, height - rows), random.randint(0, width - columns)
        return preprocessing.scale(v2.functional.crop(picture, top, left, rows, columns), size)

    def distort(self, images: Tensor) -> Tensor:
        """The changes that torchvision draws for one image at a time."""
        steps = [_POLICIES[self.policy]()] if self.policy else []
        steps += [v2.RandomErasing(self.erase)] if self.erase else []
        if not steps:
            return images
        change = v2.Compose(steps)
        return torch.stack([change(image) for image in images])

    def move(self, images: Tensor) -> Tensor:
        if self.flip:
            mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
            images = torch.where(mirrored, images.flip(3), images)
        return _shifted(images, self.shift) if self.shift else images

    def mix(self, images: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
        """Blend pairs of images. If it does, the labels become probabilities."""
        kinds = ((v2.MixUp, self.mixup), (v2.CutMix, self.cutmix))
        if not (
            mixers := [kind(alpha=alpha, num_classes=classes) for kind, alpha in kinds if alpha]
        ):
            return images, labels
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
