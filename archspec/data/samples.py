"""Labelled samples, wherever they are kept, and the splits that a data set comes with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from archspec.data.images import Picture, as_picture, read_image
from archspec.data.listing import left_out_notes
from archspec.data.masks import Mask, as_mask, read_mask
from archspec.data.seeds import digest
from archspec.diagnostics import ArchspecError
from archspec.runs.records import DataOptions
from archspec.runs.split import Array, Fingerprints, Role
from archspec.runs.tasks import MaskCoding

_ENOUGH_TO_SPLIT = 8  # samples
_CODE_SHIFT = 33  # leaves 31 bits of a 64-bit digest, which fit an int32


@dataclass(frozen=True, eq=False)
class Samples(ABC):
    """`labels` has a class for each sample, or else a row: its targets, or its mask's pixels."""

    labels: Tensor
    groups: Array | None = field(default=None, kw_only=True)  # as in `Split`
    digests: Array | None = field(default=None, kw_only=True)  # of targets too large for `labels`

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def read(self, index: int, at_least: int | None = None) -> Picture:
        """One sample. With `at_least`, it may come smaller, but with both sides that long."""

    def read_plain(self, index: int) -> Picture:
        """One sample without any random change, so that it is the same each time."""
        return self.read(index)

    def mask(self, index: int) -> Mask:
        raise ArchspecError(f"{self.name(index)} has no mask")

    def read_with_mask(self, index: int, at_least: int | None = None) -> tuple[Picture, Mask]:
        return self.read(index, at_least), self.mask(index)

    def example(self, index: int) -> tuple[tuple[Tensor, ...], Any]:
        """The inputs and the target of a Dataset's item, for a loss of the user's own."""
        raise ArchspecError("a loss of your own needs a Dataset")

    def name(self, index: int) -> str:
        return f"sample {index}"

    def file(self, index: int) -> str | None:
        """Return the image file that a sample comes from, if there is one."""
        return None

    def stacked(self, indices: Tensor) -> Tensor | None:
        """Return several images as one tensor if they are already in memory as such, or None."""
        return None

    @property
    def kinds(self) -> set[type["Samples"]]:
        """The subclasses of `Samples` that the samples are read from."""
        return {type(self)}

    def spread(self, count: int) -> list[int]:
        """Up to `count` indices that stand for all the samples. They are always the same."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(0))
        return order[:count].tolist()


@dataclass(frozen=True, eq=False)
class Files(Samples):
    """Image files, read when they are needed."""

    paths: list[str]
    masks: list[str] | None = None
    pixels: Tensor | None = None  # of all the files, if they are kept in memory

    def mask(self, index: int) -> Mask:
        return read_mask(self.masks[index]) if self.masks else super().mask(index)

    def read(self, index: int, at_least: int | None = None) -> Picture:
        return read_image(self.paths[index], at_least)

    def name(self, index: int) -> str:
        return self.paths[index]

    def file(self, index: int) -> str:
        return self.paths[index]

    def stacked(self, indices: Tensor) -> Tensor | None:
        return None if self.pixels is None else self.pixels[indices].contiguous()


@dataclass(frozen=True, eq=False)
class Arrays(Samples):
    """Images, signals or volumes, all in one tensor."""

    images: Tensor
    title: str = ""  # what the array is called
    rows: Array | None = None  # the samples' rows in that array, if they are only part of it
    masks: Array | None = None

    def mask(self, index: int) -> Mask:
        if self.masks is None:
            return super().mask(index)
        return as_mask(self.masks[index], f"the mask of {self.name(index)}")

    def read(self, index: int, at_least: int | None = None) -> Picture:
        return as_picture(self.images[index])

    def name(self, index: int) -> str:
        row = index if self.rows is None else self.rows[index]
        return f"{self.title}[{row}]" if self.title else f"sample {row}"

    def stacked(self, indices: Tensor) -> Tensor | None:
        return self.images[indices] if self.images.dtype == torch.uint8 else None


@dataclass(frozen=True, eq=False)
class Selection(Samples):
    """Samples from any of several parts, in an order of its own."""

    parts: list[Samples]
    places: Array  # for each sample, the number of its part and its index there

    @classmethod
    def of_all(cls, parts: list[Samples]) -> "Selection":
        places = [np.stack([np.full(len(p), n), np.arange(len(p))], 1) for n, p in enumerate(parts)]
        groups = [np.zeros(len(p), np.uint64) if p.groups is None else p.groups for p in parts]
        labels = torch.cat([part.labels for part in parts])
        return cls(labels, parts, np.concatenate(places), groups=np.concatenate(groups))

    def __getitem__(self, rows: Array) -> "Selection":
        groups = None if self.groups is None else self.groups[rows]
        labels = self.labels[torch.from_numpy(rows)]
        return replace(self, labels=labels, places=self.places[rows], groups=groups)

    def read(self, index: int, at_least: int | None = None) -> Picture:
        part, row = self._place(index)
        return part.read(row, at_least)

    def mask(self, index: int) -> Mask:
        part, row = self._place(index)
        return part.mask(row)

    def read_with_mask(self, index: int, at_least: int | None = None) -> tuple[Picture, Mask]:
        part, row = self._place(index)
        return part.read_with_mask(row, at_least)

    def example(self, index: int) -> tuple[tuple[Tensor, ...], Any]:
        part, row = self._place(index)
        return part.example(row)

    def read_plain(self, index: int) -> Picture:
        part, row = self._place(index)
        return part.read_plain(row)

    def name(self, index: int) -> str:
        part, row = self._place(index)
        return part.name(row)

    def file(self, index: int) -> str | None:
        part, row = self._place(index)
        return part.file(row)

    def stacked(self, indices: Tensor) -> Tensor | None:
        parts, rows = self.places[indices.numpy()].T
        from_one_part = (parts == parts[0]).all()
        return self.parts[parts[0]].stacked(torch.tensor(rows)) if from_one_part else None

    @property
    def kinds(self) -> set[type[Samples]]:
        return {type(part) for part in self.parts}

    def _place(self, index: int) -> tuple[Samples, int]:
        part, row = self.places[index].tolist()
        return self.parts[part], row


@dataclass(frozen=True, eq=False)
class Data:
    """The splits as they were given. `classes` names the classes, or the columns of the labels."""

    name: str
    classes: list[str]
    train: Samples | None
    val: Samples | None = None
    test: Samples | None = None
    source: str | None = None  # what opens it again, with `options`; None for a Dataset
    options: DataOptions = field(default_factory=DataOptions)
    numbered: bool = False  # the classes have no names, only numbers
    mirrors: bool = False  # a mirror image is known to keep its class
    published: bool = False  # a standard set, in which only identical samples count as copies
    left_out: dict[str, list[str]] = field(default_factory=dict)  # what is not used, by the reason
    doubt: ArchspecError | None = None  # why its classes or splits may not be the ones meant
    task: str = "classification"
    masks: MaskCoding | None = None
    scanned: Fingerprints | None = None  # from an earlier scan, so that no file is read again

    @property
    def notes(self) -> list[str]:
        return left_out_notes(self.left_out)

    @property
    def parts(self) -> dict[Role, Samples]:
        given = {Role.TRAIN: self.train, Role.VAL: self.val, Role.TEST: self.test}
        return {role: samples for role, samples in given.items() if samples}

    @cached_property
    def samples(self) -> Selection:
        """The samples of every split, in one sequence."""
        return Selection.of_all(list(self.parts.values()))

    @cached_property
    def roles(self) -> Array:
        """The split that each of `samples` was given in."""
        return np.repeat(list(self.parts), [len(part) for part in self.parts.values()])

    def _own_labels(self) -> Array:
        """Copy the labels. A view would dangle once their tensor is sent to another process."""
        return self.samples.labels.numpy().copy()

    @cached_property
    def codes(self) -> Array:
        """A number for each sample's target, by which a run knows it: its class, or a digest."""
        labels = self._own_labels()
        if given := [part.digests for part in self.parts.values() if part.digests is not None]:
            return np.array(np.concatenate(given) >> np.uint64(_CODE_SHIFT), np.int32)
        if labels.ndim == 1:
            return labels
        return np.array([digest(row.tobytes()) >> _CODE_SHIFT for row in labels], np.int32)

    @cached_property
    def strata(self) -> Array:
        """What a split keeps in proportion: each sample's class, or the rarest that it shows.

        Samples whose rarest class has too few to split share the stratum 0.
        """
        labels = self._own_labels()
        if self.task == "classification":
            return labels
        if self.task not in ("multilabel", "segmentation"):
            return np.zeros(len(labels), np.int64)
        counts = (labels > 0).sum(0)
        counts[counts < _ENOUGH_TO_SPLIT] = len(labels)
        rarest: Array = np.where(labels > 0, counts, len(labels) + 1).argmin(1)
        is_large = np.bincount(rarest)[rarest] >= _ENOUGH_TO_SPLIT
        strata: Array = np.where(is_large, rarest + 1, 0)
        return strata

    def only(self, role: Role) -> "Data":
        """The data with one of its splits."""
        kept = {role.name.lower(): self.parts[role]}
        return replace(self, **{"train": None, "val": None, "test": None} | kept)  # type: ignore[arg-type]

    def with_pixels(self, pixels: Tensor) -> "Data":
        """The same files, with the decoded pixels of all `samples` at hand."""
        shares = torch.split(pixels, [len(part) for part in self.parts.values()])
        parts = {
            role.name.lower(): replace(part, pixels=share)  # type: ignore[call-arg]
            for (role, part), share in zip(self.parts.items(), shares, strict=True)
        }
        return replace(self, **parts)  # type: ignore[arg-type]

    def with_classes(self, classes: list[str], table: list[int]) -> "Data":
        """Relabel the samples with other classes. `table` has the new index of each old class."""

        def relabelled(part: Samples | None) -> Samples | None:
            if not part:
                return part
            if part.labels.dim() == 1:
                return replace(part, labels=torch.tensor(table)[part.labels])
            labels = part.labels.new_zeros(len(part), len(classes))
            labels[:, table] = part.labels
            return replace(part, labels=labels)

        train, val, test = map(relabelled, (self.train, self.val, self.test))
        return replace(self, classes=classes, train=train, val=val, test=test)
