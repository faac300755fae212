"""Image folders: one folder a class, with or without folders for the splits."""

import os
from collections import defaultdict
from pathlib import Path

from archspec.data.labels import class_name, labels_for
from archspec.data.listing import Lister, is_image, split_named
from archspec.data.samples import Data, Files
from archspec.diagnostics import ArchspecError, listing, quote, suggest
from archspec.runs.split import Role

LAYOUT = (
    "put each class's images in a folder of its own, as DATA/cat/1.jpg or DATA/train/cat/1.jpg, "
    "or give a table of labels as the data"
)

ByClass = dict[str, list[str]]  # the paths of images


class NoClassFolders(ArchspecError):
    """The folder is not laid out by class. A table in it may hold the labels."""


def open_folder(root: Path) -> Data:
    lister = Lister()
    splits = _read_splits(_unwrapped(str(root), lister), lister)
    first = splits[min(splits)]
    if empty := [name for name, paths in splits.get(Role.TRAIN, {}).items() if not paths]:
        raise NoClassFolders(
            f"there are no images in {listing(empty, limit=5)} under {root}",
            help="add images, or remove the folder",
        )
    classes = list(first)
    for role, found in splits.items():
        if unknown := [name for name, paths in found.items() if paths and name not in first]:
            split, other = role.name.lower(), min(splits).name.lower()
            raise ArchspecError(
                f"in {root}, {split} has the class {quote(unknown[0])}, and {other} does not",
                help=suggest(unknown[0], classes),
            )
    train, val, test = (
        _labelled(splits[role], classes) if role in splits else None
        for role in (Role.TRAIN, Role.VAL, Role.TEST)
    )
    source = str(root.resolve())
    doubt = _doubt_about_the_level(root, first)
    return Data(str(root), classes, train, val, test, source, left_out=lister.left_out, doubt=doubt)


def _doubt_about_the_level(root: Path, found: ByClass) -> ArchspecError | None:
    """Return an error to raise if every class folder has the same subfolders, or else None.

    In `color/cat` and `grey/cat`, or `fold1/train/cat`, the outer folders are no classes.
    """
    folders = [set(map(os.path.dirname, paths)) for paths in found.values()]
    first, *others = ({_name(folder) for folder in each} for each in folders)
    if len(first) < 2 or not others or any(names != first for names in others):
        return None
    return ArchspecError(
        f"are the classes of {root} {listing(found, limit=3)}, or {listing(sorted(first), limit=3)}"
        ", which each of those holds?",
        help="for the first, give --task classification; for the second, give one of the folders "
        "that hold them as the data",
    )


def _unwrapped(folder: str, lister: Lister) -> str:
    """Archives unpack to `pets/pets/train`. Go down through such lone folders."""
    while True:
        folders, others = lister.entries(folder)
        if len(folders) != 1 or any(map(is_image, others)):
            return folder
        inner, inside = lister.entries(folders[0])
        repeats = _name(folders[0]) == _name(folder)
        holds_splits = any(split_named(_name(path)) is not None for path in inner)
        is_wrapper = inner and not any(map(is_image, inside)) and (repeats or holds_splits)
        if not is_wrapper or Path(folders[0]).is_symlink():  # a link may lead back up
            return folder
        for path in others:
            lister.leave_out(path, "in no class")
        folder = folders[0]


def _read_splits(root: str, lister: Lister) -> dict[Role, ByClass]:
    folders, others = lister.entries(root)
    named = {path: role for path in folders if (role := split_named(_name(path))) is not None}
    # A class may itself be called `train` or `test`, but then it has images and not only folders.
    nested = {path: role for path, role in named.items() if _holds_classes(path, lister)}
    only_splits = bool(folders) and len(named) == len(folders)
    if not (only_splits or _are_splits(nested, folders, lister)):
        return _splits_within_classes(root, lister) or {Role.TRAIN: _by_class(root, lister)}
    if not nested:
        raise NoClassFolders(f"the splits of {root} have no class folders", help=LAYOUT)

    splits: dict[Role, ByClass] = {}
    chosen: dict[Role, str] = {}
    for path, role in nested.items():
        if chosen.setdefault(role, path) != path:
            raise ArchspecError(
                f"both {chosen[role]} and {path} look like the {role.name.lower()} split",
                help="merge them, or move one of them away",
            )
        splits[role] = _by_class(_unwrapped(path, lister), lister)
    for path in (*folders, *others):
        if path not in nested:
            lister.leave_out(path, "without class folders" if path in named else "in no split")
    return splits


def _holds_classes(folder: str, lister: Lister) -> bool:
    """Whether a folder's images lie in class folders. `images` and `unknown` are no classes."""
    folders, others = lister.entries(folder)
    names = {_name(path).lower() for path in folders}
    if len(folders) == 1 and _name(folders[0]) == _name(folder):
        return _holds_classes(folders[0], lister)
    return len(folders) > sum(map(is_image, others)) // 2 and not names <= {"images", "unknown"}


def _are_splits(nested: dict[str, Role], folders: list[str], lister: Lister) -> bool:
    """Whether the `nested` folders are splits, although other folders lie beside them."""
    roles = set(nested.values())
    if len(roles) > 1:
        return True
    if Role.TRAIN not in roles:
        return False
    train = next(iter(nested))
    if any(split_named(_name(path)) not in (None, Role.TRAIN) for path in folders):
        return True
    raise ArchspecError(
        f"{train} looks like a training split, but there is no `val` or `test` beside it",
        help=f"give {train} as the data, or rename it if it is a class",
    )


def _splits_within_classes(root: str, lister: Lister) -> dict[Role, ByClass] | None:
    """Read `cat/train`, `cat/test`, `dog/train` and so on. Return None for any other layout."""
    classes, others = lister.entries(root)
    splits: dict[Role, ByClass] = defaultdict(lambda: defaultdict(list))
    places = []
    for folder in classes:
        inner, inside = lister.entries(folder)
        roles = [split_named(_name(path)) for path in inner]
        if Role.TRAIN not in roles or None in roles or any(map(is_image, inside)):
            return None
        places += [(role, folder, path) for role, path in zip(roles, inner, strict=True)]
        others += inside
    for role, folder, path in places:
        assert role is not None
        splits[role][_name(folder)] += lister.images(path)
    for path in others:
        lister.leave_out(path, "in no class")
    return splits


def _by_class(folder: str, lister: Lister) -> ByClass:
    folders, others = lister.entries(folder)
    found: ByClass = defaultdict(list)
    for path in folders:
        found[_name(path)] += lister.images(path)
    if not any(found.values()):
        raise NoClassFolders(f"{folder} has no class folders with images", help=LAYOUT)
    for path in others:
        lister.leave_out(path, "in no class")
    return found


def _name(path: str) -> str:
    return class_name(os.path.basename(path))


def _labelled(found: ByClass, classes: list[str]) -> Files:
    names = [name for name in classes for _ in found.get(name, ())]
    paths = [path for name in classes for path in found.get(name, ())]
    return Files(labels_for(names, classes), paths)
