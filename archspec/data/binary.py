"""Data sets kept in a few large files: IDX (MNIST and its kin), STL10 and CIFAR."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision import datasets

from archspec.data.samples import Arrays, Data, numbered_classes
from archspec.diagnostics import ArchspecError

_STL10_CLASSES = "airplane bird car cat deer dog horse monkey ship truck"
_STL10_SIDE = 96


def open_binary(root: Path) -> Data | None:
    """The data set in this folder, or where torchvision puts it below, if there is one."""
    for folder in (root, root / "stl10_binary", root / "raw", *sorted(root.glob("*MNIST/raw"))):
        if any(folder.glob("*images[-.]idx3-ubyte*")):
            return _open_idx(folder)
        if (folder / "train_X.bin").exists() or (folder / "test_X.bin").exists():
            return _open_stl10(folder)
    for cifar in (datasets.CIFAR10, datasets.CIFAR100):
        for folder in (root.resolve(), root / cifar.base_folder):
            if folder.name == cifar.base_folder and folder.is_dir():
                return _open_cifar(cifar, folder)
    return None


def _open_idx(folder: Path) -> Data:
    train, val = (
        _idx_split(folder, "train"),
        _idx_split(folder, "t10k") or _idx_split(folder, "test"),
    )
    if train is None and val is None:
        raise ArchspecError(f"the IDX files in {folder} are named neither train-* nor t10k-*")
    source, classes = str(folder.resolve()), numbered_classes(train, val)
    # The format has no class names, so the folder's name is all there is to go by.
    if "fashionmnist" in source.lower().replace("-", "").replace("_", "") and len(classes) == 10:
        return Data(str(folder), datasets.FashionMNIST.classes, train, val, source, mirrors=True)
    return Data(str(folder), classes, train, val, source, numbered=True)


def _idx_split(folder: Path, split: str) -> Arrays | None:
    images = min(folder.glob(f"*{split}-images[-.]idx3-ubyte*"), default=None)
    labels = min(folder.glob(f"*{split}-labels[-.]idx1-ubyte*"), default=None)
    if images is None:
        return None
    if labels is None:
        raise ArchspecError(f"{images} has no {split}-labels-idx1-ubyte beside it")
    return _paired(_read_idx(images, 3)[:, None], _read_idx(labels, 1).long(), images)


def _read_idx(file: Path, rank: int) -> Tensor:
    content, start = file.read_bytes(), 4 + 4 * rank
    try:
        content = gzip.decompress(content) if file.suffix == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise ArchspecError(f"{file} is damaged: {error}") from None
    if content[:4] != bytes([0, 0, 8, rank]) or len(content) < start:
        raise ArchspecError(f"{file} is not an IDX file of bytes with {rank} axes")
    shape = np.frombuffer(content, ">u4", rank, offset=4).tolist()
    if len(content) - start != math.prod(shape):
        raise ArchspecError(f"{file} is damaged: its length does not match its shape, {shape}")
    return torch.tensor(np.frombuffer(content, np.uint8, offset=start)).view(shape)


def _open_stl10(folder: Path) -> Data:
    names = folder / "class_names.txt"
    classes = (names.read_text(errors="replace") if names.exists() else _STL10_CLASSES).split()
    train, val = (_stl10_split(folder, split, len(classes)) for split in ("train", "test"))
    return Data(str(folder), classes, train, val, str(folder.resolve()), mirrors=True)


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
    train, val = (
        Arrays(torch.tensor(split.targets), torch.from_numpy(split.data).permute(0, 3, 1, 2))
        for split in splits
    )
    return Data(str(folder), splits[0].classes, train, val, str(folder.resolve()), mirrors=True)


def _paired(images: Tensor, labels: Tensor, file: Path) -> Arrays:
    if len(images) != len(labels) or not images.numel():
        raise ArchspecError(f"{file} has {len(images):,} images for {len(labels):,} labels")
    return Arrays(labels, images)
