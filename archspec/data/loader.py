"""Batches. Each is a function of its indices and a seed, whoever loads it and whenever."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from archspec.data.augment import apply_policy, random_crop
from archspec.data.images import THUMBNAIL_SIDE, Picture, footprint, size_of
from archspec.data.preprocessing import Preprocessing, as_fractions
from archspec.data.samples import Files, Samples
from archspec.data.seeds import derive, seeded
from archspec.data.workers import Workers
from archspec.diagnostics import ArchspecError
from archspec.runs.recipe import Augment

CACHE_BYTES = 256 * 2**20

_UNIT_PROBES = 64  # samples that are read to tell the units of all


class Request(NamedTuple):
    indices: Tensor
    seed: int = 0


class Batch(NamedTuple):
    inputs: Any  # images at the input's size, and not yet normalised
    targets: Any

    def to(self, device: torch.device) -> "Batch":
        return Batch(*tree_map_only(Tensor, lambda t: t.to(device, non_blocking=True), tuple(self)))


class Loader:
    """Loads batches. Without `augment`, the images are exactly as `preprocessing` describes."""

    def __init__(
        self,
        samples: Samples,
        preprocessing: Preprocessing,
        augment: Augment | None = None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        """The first files that it decodes stay in memory, up to `cache_bytes`."""
        self.samples = samples
        self.preprocessing = preprocessing
        self.augment = augment
        self._has_files = samples.kinds == {Files}
        self._cache: dict[int, Picture] = {}
        self._room = cache_bytes if self._has_files else 0

    def require_same_units(self) -> None:
        """Refuse pixels for weights that were trained on other values, and the reverse."""
        if self.preprocessing.prepared and Files in self.samples.kinds:
            raise ArchspecError(
                "these weights were trained on arrays, or on tensors that were already transformed",
                help="pass arrays or a Dataset in the same units, or call `run.model()` yourself",
            )
        if not self.preprocessing.prepared and has_own_units(self.samples):
            raise ArchspecError(
                "these weights were trained on pixels, and the samples have values outside 0 to 1",
                help="pass bytes or values from 0 to 1, without normalising them",
            )

    def load(self, request: Request) -> Batch:
        with seeded(request.seed):
            images = self._images(request)
            images = apply_policy(images, self.augment) if self.augment else images
        return Batch(images, self.samples.labels[request.indices])

    def in_order(self, batch_size: int) -> list[Request]:
        """Requests for every sample, once."""
        parts = torch.split(torch.arange(len(self.samples)), batch_size)
        return [Request(indices, seed) for seed, indices in enumerate(parts)]

    def batches(
        self, requests: Sequence[Request], workers: Workers, pin: bool = False
    ) -> Iterator[Batch]:
        for batch in workers.map(type(self).load, self, requests):
            yield Batch(*tree_map_only(Tensor, Tensor.pin_memory, tuple(batch))) if pin else batch

    def _images(self, request: Request) -> Tensor:
        if self.preprocessing.centre == 1 and not self._crops:
            stacked = self.samples.stacked(request.indices)
            if stacked is not None and list(stacked.shape[1:]) == self.preprocessing.shape:
                return stacked
        indices = request.indices.tolist()
        return stack_images(self._map(partial(self._image, seed=request.seed), indices))

    def _image(self, index: int, seed: int) -> Tensor:
        if (picture := self._cache.get(index)) is None:
            picture = self._decode(index)
            if self._room > 0:
                self._cache[index] = picture
                self._room -= footprint(picture)
        if self.augment and self._crops:
            random = Random(derive(seed, index))
            picture = random_crop(picture, self.augment.crop, self.preprocessing, random)
        return self.preprocessing.as_tensor(picture, self.samples.name(index))

    def _decode(self, index: int) -> Picture:
        """The part of loading that is the same in every epoch."""
        if self.augment is None:
            return self.preprocessing.resize(self.samples.read(index))
        smallest = min(math.sqrt(self.augment.crop), self.preprocessing.centre)
        picture = self.samples.read(index, math.ceil(max(self.preprocessing.shape) / smallest))
        if self._crops:
            return self.preprocessing.arrange(picture)
        return self.preprocessing.resize(picture)

    @property
    def _crops(self) -> bool:
        return self.augment is not None and self.augment.crop < 1

    @cached_property
    def _has_tiny_files(self) -> bool:
        """Whether the files are so small that Python takes most of the time, and threads hinder."""
        return max(size_of(self.samples.read(0, at_least=THUMBNAIL_SIDE))) < THUMBNAIL_SIDE

    def _map[Result](self, work: Callable[[int], Result], indices: Sequence[int]) -> list[Result]:
        """Do `work` for each index, in threads if that is safe and helps.

        Pillow decodes without the GIL, but a user's Dataset may not be safe in threads.
        """
        is_serial = torch.get_num_threads() == 1 or len(indices) == 1
        if is_serial or not self._has_files or self._has_tiny_files:
            return [work(index) for index in indices]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(work, indices))


def stack_images(images: list[Tensor]) -> Tensor:
    if len({image.dtype for image in images}) > 1:
        images = [as_fractions(image) for image in images]
    return torch.stack(images)


def has_own_units(samples: Samples) -> bool:
    """Whether the samples are floats outside 0 to 1, and so are not pixels."""
    if samples.kinds == {Files}:
        return False
    for index in samples.spread(_UNIT_PROBES):
        sample = samples.read(index)
        if not (isinstance(sample, Tensor) and sample.is_floating_point()):
            return False
        if sample.min() < 0 or sample.max() > 1:
            return True
    return False
