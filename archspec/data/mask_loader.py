"""Batches of images with their masks. A random change moves both alike."""

import math
from functools import partial
from random import Random

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import crop

from archspec.data.augment import apply_policy, crop_box
from archspec.data.images import Picture, footprint, size_of
from archspec.data.loader import CACHE_BYTES, Batch, Loader, Request, stack_images
from archspec.data.masks import resize_labels, to_labels
from archspec.data.preprocessing import Preprocessing
from archspec.data.samples import Samples
from archspec.data.seeds import derive, seeded
from archspec.diagnostics import ArchspecError
from archspec.ops import show
from archspec.runs.recipe import Augment
from archspec.runs.tasks import MaskCoding


class MaskLoader(Loader):
    """A batch's targets are labels at the input's size."""

    def __init__(
        self,
        samples: Samples,
        preprocessing: Preprocessing,
        coding: MaskCoding,
        augment: Augment | None = None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        super().__init__(samples, preprocessing, augment, cache_bytes)
        self.coding = coding
        self._pairs: dict[int, tuple[Picture, Tensor]] = {}

    def load(self, request: Request) -> Batch:
        with seeded(request.seed):
            pairs = self._map(partial(self._pair, seed=request.seed), request.indices.tolist())
            images = stack_images([image for image, _ in pairs])
            images = apply_policy(images, self.augment) if self.augment else images
        return Batch(images, torch.stack([labels for _, labels in pairs]))

    def whole(self, index: int, at_least: int | None = None) -> tuple[Picture, Tensor]:
        """A sample with its labels at their own size."""
        if self.augment or self._has_files:
            picture, mask = self.samples.read_with_mask(index, at_least)
        else:  # a Dataset's random change must be the same each time that the sample is scored
            with seeded(derive(index)):
                picture, mask = self.samples.read_with_mask(index)
        picture = self.preprocessing.arrange(picture)
        if not self._has_files and size_of(picture) != mask.pixels.shape:
            sizes = f"{show(mask.pixels.shape)}, and its image {show(size_of(picture))}"
            raise ArchspecError(f"{mask.name} is {sizes}")
        return picture, to_labels(mask, self.coding)

    def own_labels(self, index: int) -> Tensor:
        if self._has_files:
            return to_labels(self.samples.mask(index), self.coding)
        return self.whole(index)[1]

    def _pair(self, index: int, seed: int) -> tuple[Tensor, Tensor]:
        if (pair := self._pairs.get(index)) is None:
            pair = self._shrunk(index)
            if self._room > 0:
                self._pairs[index] = pair
                self._room -= footprint(pair[0]) + footprint(pair[1])
        picture, labels = pair
        size = self.preprocessing.shape[1:]
        if self.augment and self._crops:
            random = Random(derive(seed, index))
            box = crop_box(size_of(picture), self.augment.crop, self.preprocessing, random)
            picture = self.preprocessing.scale(crop(picture, *box), size)
            labels = resize_labels(crop(labels, *box), size)
        return self.preprocessing.as_tensor(picture, self.samples.name(index)), labels

    def _shrunk(self, index: int) -> tuple[Picture, Tensor]:
        """Read an image and its labels at the input's size, or as much larger as a crop needs."""
        size = self.preprocessing.shape[1:]
        if self.augment is None:
            picture, labels = self.whole(index)
        else:
            size = [math.ceil(side / math.sqrt(self.augment.crop)) for side in size]
            picture, labels = self.whole(index, max(size))
            if self._crops:
                size = [min(sides) for sides in zip(size, labels.shape, strict=True)]
        return self.preprocessing.scale(picture, size), resize_labels(labels, size)
