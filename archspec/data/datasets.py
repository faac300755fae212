"""torch Datasets of (image, label) pairs, given from Python."""

import operator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import IterableDataset, Subset

from archspec.data.images import Picture, plain
from archspec.data.samples import Data, Samples, numbered_classes
from archspec.diagnostics import ArchspecError, listing, quote

_MAX_LABEL = 1_000_000


@dataclass(frozen=True, eq=False)
class Items(Samples):
    dataset: Any

    def read(self, index: int, at_least: int | None = None) -> Picture:
        sample = self.dataset[index][0]
        if isinstance(sample, Image.Image):
            return plain(sample)
        if not isinstance(sample, Tensor | np.ndarray):
            raise ArchspecError(
                f"sample {index} is a {type(sample).__name__}, not an image or tensor"
            )
        tensor = torch.tensor(sample.copy()) if isinstance(sample, np.ndarray) else sample
        if tensor.dtype != torch.uint8:
            return tensor.detach().float().cpu()
        if tensor.dim() == 3 and tensor.shape[2] in (1, 3) and len(tensor) not in (1, 3):
            return tensor.permute(2, 0, 1)  # channels last, as NumPy images are
        return tensor[None] if tensor.dim() == 2 else tensor

    def subset(self, indices: Tensor) -> Self:
        dataset = Subset(self.dataset, indices.tolist())
        return replace(self, labels=self.labels[indices], dataset=dataset)


def open_datasets(train: Any, val: Any = None) -> Data:
    train_items = Items(_labels(train), train)
    names = _class_names(train)
    classes = names or numbered_classes(train_items)
    data = Data(type(train).__name__, classes, train_items, numbered=not names)
    _check_range(train_items, classes)
    if val is None:
        return data
    val_items: Samples = Items(_labels(val), val)
    if names and (val_names := _class_names(val)):  # it may number the same classes differently
        _check_range(val_items, val_names)
        val_items = Data("the validation set", val_names, None).relabel(val_items, names)
    _check_range(val_items, classes)
    return replace(data, val=val_items)


def _class_names(dataset: Any) -> list[str]:
    if isinstance(dataset, Subset):
        return _class_names(dataset.dataset)
    if getattr(dataset, "target_transform", None):
        return []
    return [str(name) for name in getattr(dataset, "classes", ())]


def _labels(dataset: Any) -> Tensor:
    indexed = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
    if isinstance(dataset, IterableDataset) or not indexed:
        raise ArchspecError(
            f"a {type(dataset).__name__} cannot be the data",
            help="give a folder, a name, or a Dataset with a length, such as `loader.dataset`",
        )
    if not len(dataset):
        raise ArchspecError("the Dataset is empty")
    # torchvision's own classes list their labels, which saves decoding every image.
    listed = type(dataset).__module__.startswith("torchvision.") and hasattr(dataset, "targets")
    if listed and dataset.target_transform is None:
        return torch.as_tensor(dataset.targets).long()
    return torch.tensor([_label(dataset[index], index) for index in range(len(dataset))])


def _label(item: Any, index: int) -> int:
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise ArchspecError(f"item {index} of the Dataset is not an (image, label) pair")
    try:
        label = operator.index(item[1])
    except TypeError:
        label = -1
    if not 0 <= label < _MAX_LABEL:
        message = f"the label of item {index} is {quote(item[1])}, not a whole number from 0"
        raise ArchspecError(message)
    return label


def _check_range(items: Samples, classes: list[str]) -> None:
    if (highest := int(items.labels.max())) >= len(classes):
        known = listing(classes, limit=5)
        raise ArchspecError(
            f"the label {highest} is unknown to training, whose classes are {known}"
        )
