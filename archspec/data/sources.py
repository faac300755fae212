"""From what the user gave as DATA to its samples."""

import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from filelock import FileLock
from torch.utils.data import Dataset
from torchvision import datasets

from archspec.data.binary import open_binary
from archspec.data.datasets import open_datasets
from archspec.data.folders import open_folder
from archspec.data.generated import generate_shapes
from archspec.data.samples import Data
from archspec.diagnostics import ArchspecError, quote, suggest

DataSource: TypeAlias = str | Path | Dataset[Any] | tuple[Dataset[Any], Dataset[Any]]

PUBLISHED = {
    "cifar10": datasets.CIFAR10,
    "cifar100": datasets.CIFAR100,
    "fashion_mnist": datasets.FashionMNIST,
    "mnist": datasets.MNIST,
    "stl10": datasets.STL10,
}
SYSTEM_FOLDER = Path("/usr/share/datasets")  # where Debian's packages put theirs


def open_data(source: DataSource) -> Data:
    """A folder, a data set's name, a Dataset, or a pair of training and validation Datasets."""
    if isinstance(source, str | os.PathLike):
        return _open_path_or_name(os.fspath(source))
    if isinstance(source, Mapping):
        raise ArchspecError("give the splits as a pair: data=(train, val)")
    # A list of (image, label) items is a Dataset too, and its members are plain pairs.
    if isinstance(source, tuple | list) and len(source) == 2 and _is_split(source[0]):
        return open_datasets(*source)
    return open_datasets(source)


def _is_split(member: Any) -> bool:
    return not isinstance(member, tuple | list) or isinstance(next(iter(member), ()), tuple | list)


def _open_path_or_name(text: str) -> Data:
    path = Path(text).expanduser()
    if text and path.is_dir():
        return open_binary(path) or open_folder(path)
    if text == "shapes":
        return generate_shapes()
    if text in PUBLISHED:
        return replace(_open_published(text), name=text, source=text)
    if path.is_file():
        raise ArchspecError(f"{path} is a file", help="give the folder that holds the data")
    raise ArchspecError(
        f"{quote(text, 200)} is neither a folder nor the name of a data set",
        help=suggest(text, [*PUBLISHED, "shapes"]),
    )


def _open_published(name: str) -> Data:
    cache = Path(os.environ.get("ARCHSPEC_DATA") or "~/.cache/archspec").expanduser() / name
    for folder in (cache, SYSTEM_FOLDER / name.replace("_", "-")):
        if data := open_binary(folder):
            return data
    cache.parent.mkdir(parents=True, exist_ok=True)
    lock = cache.with_name(f".{name}.lock")
    try:
        with FileLock(lock):  # one download for all the processes of a machine
            if not open_binary(cache):
                _download(name, cache)
    finally:
        with suppress(OSError):
            lock.unlink()
    return open_binary(cache) or open_folder(cache)


def _download(name: str, folder: Path) -> None:
    """The folder appears only when it is whole, so a broken download is never taken for data."""
    try:
        with TemporaryDirectory(dir=folder.parent) as scratch, redirect_stdout(sys.stderr):
            PUBLISHED[name](Path(scratch, name), download=True)
            Path(scratch, name).replace(folder)
    except (OSError, RuntimeError) as error:
        raise ArchspecError(
            f"could not download {name}: {' '.join(str(error).split())[:200]}",
            help=f"put its files in {folder}, or give the folder that holds them as the data",
        ) from None
