"""torch Datasets of (image, target) pairs, given from Python."""

import bisect
import copy
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import ConcatDataset, IterableDataset, Subset, TensorDataset
from torchvision.datasets import ImageFolder, VisionDataset
from torchvision.datasets.folder import default_loader

from archspec.data.images import Picture, as_picture, plain
from archspec.data.labels import class_name, match_names, numbered_classes
from archspec.data.masks import Mask, as_mask
from archspec.data.pairs import with_mask_classes
from archspec.data.samples import Data, Samples
from archspec.data.seeds import seeded
from archspec.data.targets import targets_of_numbers
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.runs.records import DataOptions

_MAX_LABEL = 10_000_000


@dataclass(frozen=True, eq=False)
class Items(Samples):
    dataset: Any

    def read(self, index: int, at_least: int | None = None) -> Picture:
        return _picture(self.dataset[index][0], index)

    def read_plain(self, index: int) -> Picture:
        """Read a sample without torchvision's transform. Any other transform gets a fixed seed."""
        dataset, row = _unwrapped(self.dataset, index)
        if isinstance(dataset, VisionDataset) and dataset.transform:
            untransformed = copy.copy(dataset)
            untransformed.transform = None
            return _picture(untransformed[row][0], index)
        if type(dataset) in (list, tuple, TensorDataset):  # seeding takes longer than reading
            return self.read(index)
        with seeded(0):
            return self.read(index)

    def mask(self, index: int) -> Mask:
        with seeded(index):
            return self.read_with_mask(index)[1]

    def read_with_mask(self, index: int, at_least: int | None = None) -> tuple[Picture, Mask]:
        """Read both from one item, since a random transform changes the two together."""
        image, mask, *_ = self.dataset[index]
        return _picture(image, index), as_mask(mask, f"the mask of item {index}")

    def file(self, index: int) -> str | None:
        dataset, row = _unwrapped(self.dataset, index)
        is_plain_folder = type(dataset) is ImageFolder and dataset.loader is default_loader
        return str(dataset.samples[row][0]) if is_plain_folder else None

    def name(self, index: int) -> str:
        return self.file(index) or super().name(index)


def open_datasets(options: DataOptions, train: Any, val: Any = None, test: Any = None) -> Data:
    """The first item's target tells the task: a whole number, numbers, or a mask."""
    require_indexed(train)
    target = _target(train[0], 0)
    first = np.asarray(target)
    is_number = first.dtype.kind in "buif"
    if isinstance(target, Image.Image) or (is_number and first.squeeze().ndim > 1):
        name = type(train).__name__
        train, val, test = (
            Items(torch.zeros(len(each)), each) if each else each for each in (train, val, test)
        )
        return with_mask_classes(Data(name, [], train, val, test, options=options))
    is_class = not is_number or (first.dtype.kind != "f" and first.size == 1)
    if options.task == "classification" or (is_class and not options.task):
        return _open_classes(train, val, test)
    return _open_numbers(options, train, val, test)


def require_indexed(dataset: Any) -> None:
    indexed = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
    if isinstance(dataset, IterableDataset) or not indexed:
        raise ArchspecError(
            f"a {type(dataset).__name__} cannot be the data",
            help="give a folder, a name, or a Dataset with a length, such as `loader.dataset`",
        )
    if not len(dataset):
        raise ArchspecError("the Dataset is empty")


def _open_numbers(options: DataOptions, *datasets: Any) -> Data:
    """Open Datasets whose targets are numbers. Those are classes only if the rows are one-hot."""
    rows, places = [], []
    for split, dataset in zip(("training", "validation", "test"), datasets, strict=True):
        if dataset is not None:
            require_indexed(dataset)
        for index in range(len(dataset or ())):
            places.append(f"item {index} of the {split} set")
            rows.append(np.asarray(_target(dataset[index], index), np.float64).ravel())
            if rows[-1].shape != rows[0].shape:
                sizes = f"{rows[-1].size} targets, and the first has {rows[0].size}"
                raise ArchspecError(f"{places[-1]} has {sizes}")
    values = np.stack(rows)
    if values.shape[1] == 1:
        options = options.model_copy(update={"expects": "number"})
    names = _class_names(datasets[0])
    is_named = len(names) == values.shape[1]
    names = names if is_named else [str(column) for column in range(values.shape[1])]
    targets = targets_of_numbers(values, names, places, options)
    labels = torch.split(targets.labels, [len(dataset or ()) for dataset in datasets])
    train, val, test = (
        Items(own, each) if each else each for each, own in zip(datasets, labels, strict=True)
    )
    data = Data(type(datasets[0]).__name__, names, train, val, test, task=targets.task)
    return replace(data, numbered=not is_named)


def _open_classes(train: Any, val: Any, test: Any) -> Data:
    items, names = Items(_labels(train), train), _class_names(train)
    classes = names or numbered_classes(items)
    _check_range(items, classes)

    def matched(dataset: Any, title: str) -> Samples | None:
        if dataset is None:
            return None
        samples = Items(_labels(dataset), dataset)
        own = _class_names(dataset) if names else []
        _check_range(samples, own or classes)
        # This Dataset may number the same classes differently.
        return match_names(Data(title, own, samples), classes).train if own else samples

    others = matched(val, "the validation set"), matched(test, "the test set")
    return Data(type(train).__name__, classes, items, *others, numbered=not names)


def _picture(sample: object, index: int) -> Picture:
    if isinstance(sample, Image.Image):
        return plain(sample)
    if not isinstance(sample, Tensor | np.ndarray):
        raise ArchspecError(f"sample {index} is a {type(sample).__name__}, not an image or tensor")
    return as_picture(torch.tensor(sample.copy()) if isinstance(sample, np.ndarray) else sample)


def _unwrapped(dataset: Any, index: int) -> tuple[Any, int]:
    if type(dataset) is Subset:
        return _unwrapped(dataset.dataset, int(dataset.indices[index]))
    if type(dataset) is ConcatDataset:
        starts = [0, *dataset.cumulative_sizes]
        part = bisect.bisect_right(starts, index) - 1
        return _unwrapped(dataset.datasets[part], index - starts[part])
    return dataset, index


def _class_names(dataset: Any) -> list[str]:
    if isinstance(dataset, Subset):
        return _class_names(dataset.dataset)
    if isinstance(dataset, ConcatDataset):
        first, *others = map(_class_names, dataset.datasets)
        return first if all(names == first for names in others) else []
    if getattr(dataset, "target_transform", None):
        return []
    return [class_name(str(name)) for name in getattr(dataset, "classes", ())]


def _labels(dataset: Any) -> Tensor:
    require_indexed(dataset)
    # torchvision's own classes list their labels, which saves decoding every image.
    listed = type(dataset).__module__.startswith("torchvision.") and hasattr(dataset, "targets")
    if listed and dataset.target_transform is None:
        return torch.as_tensor(dataset.targets).long()
    return torch.tensor([_label(dataset[index], index) for index in range(len(dataset))])


def _target(item: Any, index: int) -> Any:
    if not isinstance(item, tuple | list) or len(item) < 2:
        message = f"item {index} of the Dataset is not an (image, label) pair"
        raise ArchspecError(message, help="with a loss of your own, `loss=`, it may be anything")
    return item[1]


def _label(item: Any, index: int) -> int:
    try:
        label = operator.index(_target(item, index))
    except TypeError:
        label = -1
    if not 0 <= label < _MAX_LABEL:
        message = f"the label of item {index} is {quote(item[1])}, not a whole number from 0"
        raise ArchspecError(message)
    return label


def _check_range(items: Samples, classes: list[str]) -> None:
    if (highest := int(items.labels.max())) >= len(classes):
        known = listing(classes, limit=5)
        message = f"the label {highest} is unknown to training, whose classes are {known}"
        raise ArchspecError(message)
