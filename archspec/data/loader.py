"""Batches. Each is a function of its indices and a seed, whoever loads it and whenever."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from archspec.data.augment import apply_policy, random_crop
from archspec.data.images import Picture, footprint
from archspec.data.preprocessing import Preprocessing, as_fractions
from archspec.data.samples import Arrays, Files, Samples
from archspec.data.seeds import derive, seeded
from archspec.data.workers import Workers
from archspec.diagnostics import ArchspecError, plural, printable
from archspec.runs.recipe import Augment

CACHE_BYTES = 128 * 2**20
_CHUNK = 32  # images decoded at once by the check
_SHOWN = 10

Result = TypeVar("Result")


class Request(NamedTuple):
    indices: Tensor
    seed: int = 0


class Batch(NamedTuple):
    images: Tensor  # at the input's size, and not yet normalised
    labels: Tensor


class Loader:
    """Without `augment`, it gives exactly the images that `preprocessing` describes."""

    def __init__(
        self, samples: Samples, preprocessing: Preprocessing, augment: Augment | None = None
    ) -> None:
        self.samples = samples
        self.preprocessing = preprocessing
        self.augment = augment
        self._cache: dict[int, Picture] = {}

    def check(self, advance: Callable[[int], None] = lambda _count: None) -> None:
        """Decode every file now, and name those that fail. The first ones stay in memory."""
        if not isinstance(self.samples, Files):
            return
        faults: list[str] = []
        room = CACHE_BYTES
        for start in range(0, len(self.samples), _CHUNK):
            indices = range(start, min(start + _CHUNK, len(self.samples)))
            results = self._map(partial(self._attempt, keep=room > 0), indices)
            for index, result in zip(indices, results, strict=True):
                if isinstance(result, str):
                    faults.append(result)
                elif room > 0:
                    self._cache[index] = result
                    room -= footprint(result)
            advance(len(indices))
        if faults:
            raise _damaged(faults)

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
        for batch in workers.map(Loader.load, self, requests):
            yield Batch(*(tensor.pin_memory() for tensor in batch)) if pin else batch

    def _images(self, request: Request) -> Tensor:
        samples, preprocessing = self.samples, self.preprocessing
        shape = preprocessing.shape if preprocessing.centre == 1 and not self._crops else None
        if isinstance(samples, Arrays) and list(samples.images.shape[1:]) == shape:
            return samples.images[request.indices]  # they need no work one by one
        images = self._map(partial(self._image, seed=request.seed), request.indices.tolist())
        if len({image.dtype for image in images}) > 1:
            images = [as_fractions(image) for image in images]
        return torch.stack(images)

    def _image(self, index: int, seed: int) -> Tensor:
        picture = self._cache[index] if index in self._cache else self._decode(index)
        if self.augment and self._crops:
            random = Random(derive(seed, index))
            picture = random_crop(picture, self.augment.crop, self.preprocessing, random)
        return self.preprocessing.as_tensor(picture)

    def _decode(self, index: int) -> Picture:
        """The part of loading that is the same in every epoch."""
        if self.augment is None:
            return self.preprocessing.resize(self.samples.read(index))
        smallest = min(math.sqrt(self.augment.crop), self.preprocessing.centre)
        picture = self.samples.read(index, math.ceil(max(self.preprocessing.shape) / smallest))
        return picture if self._crops else self.preprocessing.resize(picture)

    def _attempt(self, index: int, keep: bool) -> Picture | str:
        try:
            return self._decode(index) if keep else self.samples.read(index, at_least=1)
        except ArchspecError as error:
            return error.diagnostics[0].message

    @property
    def _crops(self) -> bool:
        return self.augment is not None and self.augment.crop < 1

    def _map(self, work: Callable[[int], Result], indices: Sequence[int]) -> list[Result]:
        """Pillow decodes without the GIL. A user's Dataset may not be safe in threads."""
        if not isinstance(self.samples, Files) or torch.get_num_threads() == 1:
            return [work(index) for index in indices]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(work, indices))


def _damaged(faults: list[str]) -> ArchspecError:
    shown = [printable(fault) for fault in faults[:_SHOWN]]
    if len(faults) > _SHOWN:
        shown.append(f"and {len(faults) - _SHOWN:,} more")
    message = "\n  ".join([f"{plural(len(faults), 'image')} cannot be used:", *shown])
    return ArchspecError(message, help="repair or remove them")
