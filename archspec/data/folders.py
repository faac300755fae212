"""Image folders: one folder a class, with or without `train` and `val` above them."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch

from archspec.data.images import SUFFIXES
from archspec.data.samples import Data, Files
from archspec.diagnostics import ArchspecError, listing, plural, quote, suggest

_TRAIN = ("train", "training")
_VAL = ("val", "valid", "validation", "test", "testing")  # in order of preference
_CLUTTER = ("__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini")
_LAYOUT = "put each class's images in a folder of its own: DATA/cat/1.jpg or DATA/train/cat/1.jpg"


def open_folder(root: Path) -> Data:
    passed_over: list[str] = []
    train_folder, val_folder = _split_folders(root)
    train = _scan(train_folder, passed_over) if train_folder else None
    val = _scan(val_folder, passed_over) if val_folder else None
    classes = list(train or val or ())
    if train and (empty := [name for name, paths in train.items() if not paths]):
        raise ArchspecError(
            f"there are no images in {listing(empty, limit=5)} under {train_folder}",
            help="add images, or remove the folder",
        )
    if unknown := [name for name, paths in (val or {}).items() if paths and name not in classes]:
        raise ArchspecError(
            f"{val_folder} has the class {quote(unknown[0])}, and {train_folder} does not",
            help=suggest(unknown[0], classes),
        )
    notes = []
    if passed_over:
        count = plural(len(passed_over), "file")
        notes.append(f"Left out {count} outside a class or not an image, such as {passed_over[0]}")
    train_files, val_files = (
        _labelled(found, classes) if found else None for found in (train, val)
    )
    return Data(str(root), classes, train_files, val_files, str(root.resolve()), notes=notes)


def find_images(folder: Path) -> list[str]:
    """The image files in and below a folder, in a fixed order."""
    return [path for path in _files(str(folder)) if _is_image(path)]


def _split_folders(root: Path) -> tuple[Path | None, Path | None]:
    """The training and the validation folder. A class may itself be called `train` or `test`."""
    folders = {entry.name.lower(): entry.path for entry in _entries(str(root)) if entry.is_dir()}
    nested = {
        name: Path(folders[name])
        for name in (*_TRAIN, *_VAL)
        if name in folders and any(entry.is_dir() for entry in _entries(folders[name]))
    }
    train = next((nested[name] for name in _TRAIN if name in nested), None)
    val = next((nested[name] for name in _VAL if name in nested), None)
    if (train and val) or (folders and folders.keys() <= {*_TRAIN, *_VAL}):
        if not nested:
            raise ArchspecError(f"the splits of {root} have no class folders", help=_LAYOUT)
        return train, val
    if train and not any(_is_image(entry.path) for entry in _entries(str(train))):
        raise ArchspecError(
            f"{train} looks like a training split, but there is no `val` or `test` beside it",
            help=f"give {train} as the data, or rename it if it is a class",
        )
    return root, None


def _scan(folder: Path, passed_over: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for entry in _entries(str(folder)):
        if not entry.is_dir():
            passed_over.append(entry.path)
            continue
        found[entry.name] = []
        for path in _files(entry.path):
            (found[entry.name] if _is_image(path) else passed_over).append(path)
    if not any(found.values()):
        raise ArchspecError(f"{folder} has no class folders with images", help=_LAYOUT)
    return found


def _labelled(found: dict[str, list[str]], classes: list[str]) -> Files:
    members = [found.get(name, []) for name in classes]
    labels = torch.repeat_interleave(torch.tensor([len(paths) for paths in members]))
    return Files(labels, [path for paths in members for path in paths])


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _CLUTTER]
    return sorted(kept, key=lambda entry: entry.name)


def _files(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that is being read
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _files(entry.path, above | {real})
        else:
            yield entry.path


def _is_image(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)
