"""From what the user gave as DATA to its samples."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from torch.utils.data import Dataset
from torchvision import datasets

from archspec.data import arrays, csv_files
from archspec.data.binary import IDX_IMAGES, open_binary, open_idx
from archspec.data.columns import group_column, split_column
from archspec.data.datasets import open_datasets
from archspec.data.examples import open_examples
from archspec.data.folders import NoClassFolders, open_folder
from archspec.data.generated import generate_shapes
from archspec.data.listing import refuse_a_run
from archspec.data.pairs import has_pairs, open_pairs
from archspec.data.samples import Data
from archspec.data.tables import open_tables, tables_in
from archspec.diagnostics import ArchspecError, quote, suggest
from archspec.runs.records import DataOptions

type DataSource = str | Path | Dataset[Any] | tuple[Dataset[Any] | None, ...] | Data

PUBLISHED = {
    "cifar10": datasets.CIFAR10,
    "cifar100": datasets.CIFAR100,
    "fashion_mnist": datasets.FashionMNIST,
    "mnist": datasets.MNIST,
    "stl10": datasets.STL10,
}
SYSTEM_FOLDER = Path("/usr/share/datasets")  # where Debian's packages put theirs


def open_data(source: DataSource, options: DataOptions | None = None) -> Data:
    """A folder, a table, a file of arrays, a data set's name, or one, two or three Datasets."""
    if isinstance(source, Data):  # a sweep opens it once for all its runs
        return source
    options = options or DataOptions()
    if isinstance(source, Mapping):
        raise ArchspecError("give the splits in order: data=(train, val) or (train, val, test)")
    # A list of (image, label) items is a Dataset too, and its members are plain pairs.
    are_splits = isinstance(source, tuple | list) and len(source) in (2, 3) and _is_split(source[0])
    # With a loss of one's own an item may be a lone tensor, so a tuple always means the splits.
    if options.task == "custom" and isinstance(source, tuple) and len(source) in (2, 3):
        are_splits = True
    splits: Any = source if are_splits else [source]
    if not isinstance(source, str | os.PathLike):
        is_own = options.task == "custom"
        data = open_examples(options.inputs, *splits) if is_own else open_datasets(options, *splits)
    elif options.task == "custom":
        raise ArchspecError(f"a loss of your own needs a Dataset, and not {quote(source, 200)}")
    else:
        data = _open_path_or_name(os.fspath(source), options)
    if options.task not in (None, data.task):
        raise ArchspecError(f"{data.name} is data for {data.task}, and not for {options.task}")
    if options.ignore and data.masks is None:
        raise ArchspecError(f"--ignore is for masks, and {data.name} has none")
    kept = {"task": options.task, "ignore": options.ignore}
    return replace(data, options=data.options.model_copy(update=kept))


def _is_split(member: Any) -> bool:
    """Whether a member of the data is a split and not an item. A split may be a plain list."""
    if not isinstance(member, tuple | list):
        return not isinstance(member, Mapping)
    return isinstance(next(iter(member), ()), tuple | list | Mapping)


def _open_path_or_name(text: str, options: DataOptions) -> Data:
    path = Path(text).expanduser()
    if text and path.is_dir():
        return _open_directory(path, options)
    if text == "shapes":
        return generate_shapes()
    if text in PUBLISHED:
        return replace(_open_published(text), name=text, source=text)
    if not path.is_file():
        raise ArchspecError(
            f"{quote(text, 200)} is neither a folder, a file nor the name of a data set",
            help=suggest(text, [*PUBLISHED, "shapes"]),
        )
    if path.suffix.lower() in csv_files.SUFFIXES:
        return open_tables([path], path, options)
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.open_arrays(path, options)
    if path.match(IDX_IMAGES):
        return open_idx(path)
    help = "give a folder, an .npz file, or a table that is saved as .csv or .tsv"
    raise ArchspecError(f"{path} is no kind of file that holds data", help=help)


def _open_directory(folder: Path, options: DataOptions) -> Data:
    """Open a folder by its masks or its class folders or, if it has neither, by its table."""
    refuse_a_run(folder)
    if data := open_binary(folder):
        return data
    if options.task in (None, "segmentation") and (data := _open_masks(folder, options)):
        return data
    if options.task in ("multilabel", "regression", "segmentation"):
        if tables := tables_in(folder):
            return open_tables(tables, folder, options)
        layout = "`images` and `masks` folders, or " if options.task == "segmentation" else ""
        raise ArchspecError(f"for {options.task}, {folder} needs {layout}a table")
    try:
        data = open_folder(folder)
    except NoClassFolders:
        if tables := tables_in(folder):
            return open_tables(tables, folder, options)
        raise
    # Beside a table, `images` and `masks`, or `part_1` and `part_2`, are hardly classes.
    if _are_containers(data.classes) and (tables := tables_in(folder)):
        return open_tables(tables, folder, options)
    return replace(data, doubt=data.doubt or _doubt_about_a_table(folder, data, options))


def _open_masks(folder: Path, options: DataOptions) -> Data | None:
    """Open `images` and `masks`, if they are there. A table beside them takes precedence."""
    if not has_pairs(folder):
        return None
    for sheet in map(csv_files.read_sheet, _any_tables(folder)):
        if sheet.find("mask") or options.target:
            return open_tables(tables_in(folder), folder, options)
        if column := split_column(sheet, []) or group_column(sheet, options):
            raise ArchspecError(
                f"{folder} has folders of masks, but also a table with the column {quote(column)}",
                help=f"give {sheet.file} a column `mask`, or move it away",
            )
    return open_pairs(folder, options)


def _any_tables(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in csv_files.SUFFIXES)


def _doubt_about_a_table(folder: Path, data: Data, options: DataOptions) -> ArchspecError | None:
    """Return an error to raise if a table beside the class folders has splits or groups.

    Ignoring those would leak samples from one split into another.
    """
    with suppress(ArchspecError):
        for sheet in map(csv_files.read_sheet, tables_in(folder)):
            split = split_column(sheet, []) if len(data.parts) == 1 else None
            if column := split or group_column(sheet, options):
                return ArchspecError(
                    f"{folder} has class folders, but also a table with the column {quote(column)}",
                    help=f"give {sheet.file} as the data, or --task classification to go without",
                )
    return None


def _are_containers(names: list[str]) -> bool:
    return any(re.search(r"image|img|photo|jpe?g|png|data|part", name.lower()) for name in names)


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
