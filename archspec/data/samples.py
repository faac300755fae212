"""Labelled samples, wherever they are kept, and a data set's splits."""

import hashlib
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from archspec.data.images import Picture, read_image
from archspec.diagnostics import ArchspecError, listing, plural, quote, suggest


@dataclass(frozen=True, eq=False)
class Samples(ABC):
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def read(self, index: int, at_least: int | None = None) -> Picture:
        """One sample. With `at_least`, it may come smaller, but with both sides that long."""

    @abstractmethod
    def subset(self, indices: Tensor) -> Self: ...

    def name(self, index: int) -> str:
        return f"sample {index}"

    def spread(self, count: int) -> list[int]:
        """Up to `count` indices that stand for all the samples. They are always the same."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(0))
        return order[:count].tolist()

    def fingerprint(self) -> str:
        """Changes when samples are added, removed or relabelled."""
        return _digest(self.labels.numpy().tobytes())


@dataclass(frozen=True, eq=False)
class Arrays(Samples):
    """Small images, all in one tensor of bytes."""

    images: Tensor

    def read(self, index: int, at_least: int | None = None) -> Picture:
        return self.images[index]

    def subset(self, indices: Tensor) -> Self:
        return replace(self, labels=self.labels[indices], images=self.images[indices])


@dataclass(frozen=True, eq=False)
class Files(Samples):
    """Image files, read when they are needed."""

    paths: list[str]

    def read(self, index: int, at_least: int | None = None) -> Picture:
        return read_image(self.paths[index], at_least)

    def subset(self, indices: Tensor) -> Self:
        paths = [self.paths[index] for index in indices.tolist()]
        return replace(self, labels=self.labels[indices], paths=paths)

    def name(self, index: int) -> str:
        return self.paths[index]

    def fingerprint(self) -> str:
        """Also changes when a file is renamed, though not when the whole folder moves."""
        names = "/".join(map(os.path.basename, self.paths))
        return _digest(self.labels.numpy().tobytes() + os.fsencode(names))


@dataclass(frozen=True, eq=False)
class Data:
    """`train` and `val` have the same labels, which index `classes`. One may be missing."""

    name: str
    classes: list[str]
    train: Samples | None
    val: Samples | None = None
    source: str | None = None  # what opens it again; None for a Dataset from Python
    numbered: bool = False  # the classes have no names, only numbers
    mirrors: bool = False  # a mirror image is known to keep its class
    notes: list[str] = field(default_factory=list)

    def splits(self, val_fraction: float, seed: int) -> tuple[Samples, Samples]:
        """Training and validation samples. Without `val`, some of each class are held out."""
        if self.train is None:
            raise ArchspecError(f"{self.name} has no training split")
        if self.val is not None:
            return self.train, self.val
        held = _hold_out(self.train.labels, val_fraction, seed)
        if not held.any():
            raise ArchspecError(
                f"{self.name} has one image of each class, which leaves none for validation",
                help="add images, or give the folder `train` and `val` splits",
            )
        return self.train.subset((~held).nonzero()[:, 0]), self.train.subset(held.nonzero()[:, 0])

    def relabel(self, samples: Samples, classes: list[str]) -> Samples:
        """The samples with labels that index `classes`, matched by name if the data has names."""
        index = {str(n) if self.numbered else name: n for n, name in enumerate(classes)}
        used = [self.classes[label] for label in sorted(set(samples.labels.tolist()))]
        if unknown := [name for name in used if name not in index]:
            raise ArchspecError(
                f"{self.name} has the class {listing(unknown, limit=5)}, which is not among the "
                f"{plural(len(classes), 'name')} that the network was trained on",
                help=suggest(unknown[0], classes) or f"remove {quote(unknown[0])}",
            )
        table = torch.tensor([index.get(name, -1) for name in self.classes])
        return replace(samples, labels=table[samples.labels])


def numbered_classes(*splits: Samples | None) -> list[str]:
    count = 1 + max(int(split.labels.max()) for split in splits if split is not None)
    return [str(label) for label in range(count)]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _hold_out(labels: Tensor, fraction: float, seed: int) -> Tensor:
    """A mask. Each class keeps at least one sample, and gives one if it has two."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    by_class = order[labels[order].argsort(stable=True)]
    held = torch.zeros(len(labels), dtype=torch.bool)
    for members in torch.split(by_class, labels.bincount().tolist()):
        count = min(max(1, round(fraction * len(members))), len(members) - 1)
        held[members[:count]] = True
    return held
