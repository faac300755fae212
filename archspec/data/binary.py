"""Data sets kept in a few large files: IDX (MNIST and its kin), STL10 and CIFAR."""

import glob
import gzip
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision import datasets

from archspec.data.labels import numbered_classes
from archspec.data.samples import Arrays, Data
from archspec.diagnostics import ArchspecError, faults

IDX_IMAGES = "*images[-.]idx3-ubyte*"

_STL10_CLASSES = "airplane bird car cat deer dog horse monkey ship truck"
_STL10_SIDE = 96
_IDX_UNSIGNED_BYTES = 8  # the type code in an IDX file's header


def open_binary(root: Path) -> Data | None:
    """The data set in this folder, or where torchvision puts it below, if there is just one."""
    found: dict[Path, Callable[[], Data]] = {}
    for folder in (root, root / "stl10_binary", root / "raw", *sorted(root.glob("*MNIST/raw"))):
        for file in _idx_sets(folder):
            found[file] = partial(open_idx, file)
        if (folder / "train_X.bin").exists() or (folder / "test_X.bin").exists():
            found[folder] = partial(_open_stl10, folder)
    for cifar in (datasets.CIFAR10, datasets.CIFAR100):
        for folder in (root.resolve(), root / cifar.base_folder):
            if folder.name == cifar.base_folder and folder.is_dir():
                found[folder] = partial(_open_cifar, cifar, folder)
    if len(found) > 1:
        choices = [str(path) for path in found]
        help = "give one of them as the data"
        raise faults(f"{root} holds several data sets", choices, help=help)
    if not found:
        return None
    (read,) = found.values()
    return replace(read(), published=True)


def open_idx(file: Path) -> Data:
    """Open the data set that `file` belongs to: the files whose names have the same prefix."""
    folder, prefix = file.parent, _prefix(file)
    if prefix is None:
        raise ArchspecError(f"{file} is named neither train-images-* nor t10k-images-*")
    train = _idx_split(folder, f"{prefix}train")
    test = _idx_split(folder, f"{prefix}t10k") or _idx_split(folder, f"{prefix}test")
    alone = len(_idx_sets(folder)) == 1
    name, source = (folder, folder.resolve()) if alone else (file, file.absolute())
    classes = numbered_classes(train, test)
    data = Data(str(name), classes, train, None, test, str(source), numbered=True, published=True)
    # The format has no class names, so the path is all there is to go by.
    if "fashionmnist" in re.sub("[-_]", "", data.source or "").lower() and len(classes) == 10:
        return replace(data, classes=datasets.FashionMNIST.classes, numbered=False, mirrors=True)
    return data


def _idx_sets(folder: Path) -> list[Path]:
    """One file of images for each set in a folder. EMNIST has six."""
    files = sorted(folder.glob(IDX_IMAGES))
    return list({_prefix(file): file for file in files}.values())


def _prefix(file: Path) -> str | None:
    match = re.match(r"(.*)(train|t10k|test)-images", file.name)
    return match[1] if match else None


def _idx_split(folder: Path, split: str) -> Arrays | None:
    images = min(folder.glob(f"{glob.escape(split)}-images[-.]idx3-ubyte*"), default=None)
    labels = min(folder.glob(f"{glob.escape(split)}-labels[-.]idx1-ubyte*"), default=None)
    if images is None:
        return None
    if labels is None:
        raise ArchspecError(f"{images} has no {split}-labels-idx1-ubyte beside it")
    return _paired(_read_idx(images, 3)[:, None], _read_idx(labels, 1).long(), images)


def _read_idx(file: Path, rank: int) -> Tensor:
    content = file.read_bytes()
    start = 4 + 4 * rank  # the header has four bytes of magic number, and four for each axis
    try:
        content = gzip.decompress(content) if file.suffix == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
    if content[:4] != bytes([0, 0, _IDX_UNSIGNED_BYTES, rank]) or len(content) < start:
        raise ArchspecError(f"{file} is not an IDX file of bytes with {rank} axes")
    shape = np.frombuffer(content, ">u4", rank, offset=4).tolist()
    if len(content) - start != math.prod(shape):
        raise ArchspecError(f"{file} is damaged: its length does not match its shape, {shape}")
    return torch.tensor(np.frombuffer(content, np.uint8, offset=start)).view(shape)


def _open_stl10(folder: Path) -> Data:
    names = folder / "class_names.txt"
    classes = (names.read_text(errors="replace") if names.exists() else _STL10_CLASSES).split()
    train, test = (_stl10_split(folder, split, len(classes)) for split in ("train", "test"))
    return Data(str(folder), classes, train, None, test, str(folder.resolve()), mirrors=True)


def _stl10_split(folder: Path, split: str, classes: int) -> Arrays | None:
    images, labels = folder / f"{split}_X.bin", folder / f"{split}_y.bin"
    if not images.exists():
        return None
    pixels = torch.from_numpy(np.fromfile(images, np.uint8))
    numbers = torch.from_numpy(np.fromfile(labels, np.uint8)).long() - 1
    if len(pixels) % (3 * _STL10_SIDE**2):
        raise ArchspecError(f"{images} is damaged: it ends in the middle of an image")
    if ((numbers < 0) | (numbers >= classes)).any():
        raise ArchspecError(f"{labels} has labels outside 1 to {classes}")
    column_major = pixels.view(len(pixels) // (3 * _STL10_SIDE**2), 3, _STL10_SIDE, _STL10_SIDE)
    return _paired(column_major.transpose(2, 3), numbers, images)


def _open_cifar(cifar: type, folder: Path) -> Data:
    try:  # these files are pickles, which torchvision opens only if their checksums are right
        splits = [cifar(folder.parent, train=train) for train in (True, False)]
    except RuntimeError:
        raise ArchspecError(f"{folder} is incomplete, or is not the published CIFAR") from None
    train, test = (
        Arrays(torch.tensor(split.targets), torch.from_numpy(split.data).permute(0, 3, 1, 2))
        for split in splits
    )
    classes = splits[0].classes
    return Data(str(folder), classes, train, None, test, str(folder.resolve()), mirrors=True)


def _paired(images: Tensor, labels: Tensor, file: Path) -> Arrays:
    if len(images) != len(labels) or not images.numel():
        raise ArchspecError(f"{file} has {len(images):,} images for {len(labels):,} labels")
    return Arrays(labels, images)
