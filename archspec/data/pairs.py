"""Images with their masks: from folders that are paired by stem, or from any other source."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from archspec.data.coding import (
    NAMES_FILE,
    Census,
    Classes,
    count_pixels,
    find_classes,
    require_one_spelling,
    require_same_names,
)
from archspec.data.images import image_size
from archspec.data.labels import class_name
from archspec.data.listing import Lister, is_image, split_named
from archspec.data.samples import Data, Files, Samples
from archspec.diagnostics import ArchspecError, faults, plural
from archspec.ops import show
from archspec.runs.records import DataOptions
from archspec.runs.split import Role
from archspec.runtime.device import usable_cores

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
_MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "gt", "segmentationclass")
_MASK_ENDING = re.compile(r"[-_. ](mask|masks|label|labels|seg|segmentation|gt|l)$", re.I)

Pair = tuple[str, str]  # the paths of an image and of its mask


def has_pairs(root: Path) -> bool:
    return any(_places(str(root), Lister()))


def open_pairs(root: Path, options: DataOptions) -> Data | None:
    """Open `images` and `masks` folders, alone or under or above the splits. Else return None."""
    lister = Lister()
    problems: list[str] = []
    splits: dict[Role, list[Pair]] = defaultdict(list)
    for role, images, masks in _places(str(root), lister):
        splits[role] += _paired(images, masks, lister, problems)
    if problems:
        help = "a mask has its image's name, with any suffix, and perhaps with `_mask`"
        raise faults(f"{plural(len(problems), 'image')} in {root} cannot be used", problems, help)
    parts = {role: _files(pairs) for role, pairs in splits.items() if pairs}
    if not parts:
        return None
    train, val, test = (parts.get(role) for role in (Role.TRAIN, Role.VAL, Role.TEST))
    data = Data(str(root), [], train, val, test, str(root.resolve()), options)
    return with_mask_classes(replace(data, left_out=lister.left_out), root)


def with_mask_classes(data: Data, folder: Path | None = None) -> Data:
    """Read every mask once. Each sample's `labels` become its pixels of each class."""
    censuses = {role: _censuses(samples) for role, samples in data.parts.items()}
    trained = data.options.trained
    if trained and trained.masks:
        classes = Classes(data.options.classes, trained.masks)
        require_same_names(folder, classes)
    else:
        classes = find_classes(censuses[min(censuses)], data.options, folder)
    for own in censuses.values():
        require_one_spelling(own, classes.coding, data.options)
    counts = count_pixels([census for own in censuses.values() for census in own], classes.coding)
    labels_by_split = torch.split(counts, [len(own) for own in censuses.values()])
    parts = {}
    for (role, own), labels in zip(censuses.items(), labels_by_split, strict=True):
        digests = np.array([census.digest for census in own], np.uint64)
        parts[role.name.lower()] = replace(data.parts[role], labels=labels, digests=digests)
    data = replace(data, **parts)  # type: ignore[arg-type]
    return replace(data, task="segmentation", classes=classes.names, masks=classes.coding)


def _censuses(samples: Samples) -> list[Census]:
    def look(index: int) -> Census | str:
        try:
            mask = samples.mask(index)
            file = samples.file(index) if isinstance(samples, Files) else None
            if file and (size := image_size(file)) != mask.pixels.shape:
                sizes = f"{show(mask.pixels.shape)}, and its image {show(size)}"
                if size == mask.pixels.shape[::-1]:
                    sizes += " when it is turned upright, as its EXIF tag may ask"
                return f"{mask.name} is {sizes}"
            return Census.of(mask)
        except ArchspecError as error:
            if error.diagnostics[0].help:  # a fault that every mask is likely to have
                raise
            return error.diagnostics[0].message

    # A user's Dataset may not be safe in threads.
    pool = ThreadPoolExecutor(usable_cores() if isinstance(samples, Files) else 1)
    try:
        found = list(pool.map(look, range(len(samples))))
    finally:
        pool.shutdown(cancel_futures=True)
    if problems := [each for each in found if isinstance(each, str)]:
        raise faults(f"{plural(len(problems), 'mask')} cannot be used", problems)
    return [each for each in found if isinstance(each, Census)]


def _places(root: str, lister: Lister) -> Iterator[tuple[Role, str, str]]:
    """Each split's folder of images and its folder of masks."""
    folders, others = lister.entries(root)
    if pair := _pair_in(root, lister):
        images, masks = (_splits_in(folder, lister) for folder in pair)
        used = list(pair)
        if not images:
            yield Role.TRAIN, *pair
        for role, folder in images.items():
            if role in masks or not masks:
                yield role, folder, masks.get(role, pair[1])
            elif role == Role.TEST:
                lister.leave_out(folder, "without masks")
            else:
                raise ArchspecError(f"{pair[1]} has no masks for {folder}")
        if images:  # files that lie beside the folders of the splits
            others += lister.entries(pair[0])[1]
    else:
        splits = _splits_in(root, lister, only=False)
        pairs = {role: _pair_in(folder, lister) for role, folder in splits.items()}
        used = [splits[role] for role, pair in pairs.items() if pair]
        if not used and len(folders) == 1 and not Path(folders[0]).is_symlink():
            yield from _places(folders[0], lister)  # as an archive unpacks
            return
        for role, pair in pairs.items():
            if pair:
                yield role, *pair
            elif used and role != Role.TEST:
                raise ArchspecError(f"{splits[role]} has no `images` and `masks`")
    for path in (*folders, *others):
        if path not in used and os.path.basename(path) != NAMES_FILE:
            lister.leave_out(path, "without masks" if path in folders else "in no split")


def _pair_in(folder: str, lister: Lister) -> Pair | None:
    named = {os.path.basename(path).lower(): path for path in lister.entries(folder)[0]}
    images = [named[name] for name in _IMAGE_FOLDERS if name in named]
    masks = [named[name] for name in _MASK_FOLDERS if name in named]
    masks = [path for path in masks if any(map(is_image, lister.files(path)))]
    return (images[0], masks[0]) if images and masks else None


def _splits_in(folder: str, lister: Lister, only: bool = True) -> dict[Role, str]:
    """Return the subfolders that are named for splits. With `only`, none unless all are."""
    found: dict[Role, str] = {}
    for path in lister.entries(folder)[0]:
        if (role := split_named(os.path.basename(path))) is None:
            if only:
                return {}
        elif found.setdefault(role, path) != path and (only or _pair_in(path, lister)):
            message = f"both {found[role]} and {path} look like the {role.name.lower()} split"
            raise ArchspecError(message, help="merge them, or move one of them away")
    return found


def _paired(images: str, masks: str, lister: Lister, problems: list[str]) -> Iterator[Pair]:
    exact, loose = defaultdict(list), defaultdict(list)
    unused = dict.fromkeys(lister.images(masks))
    for path in unused:
        key = _stem(path, masks)
        exact[key].append(path)
        loose[_MASK_ENDING.sub("", key)].append(path)
    owners: dict[str, str] = {}
    for path in lister.images(images):
        key = _stem(path, images)
        found = exact.get(key) or loose.get(key, [])
        if len(found) != 1:
            problem = f"has two masks, {found[0]} and {found[1]}" if found else "has no mask"
            problems.append(f"{path} {problem}")
        elif (owner := owners.setdefault(found[0], path)) != path:
            problems.append(f"{path} and {owner} have the one mask {found[0]}")
        else:
            del unused[found[0]]
            yield path, found[0]
    for path in unused:
        lister.leave_out(path, "a mask without an image")


def _stem(path: str, folder: str) -> str:
    return class_name(os.path.splitext(os.path.relpath(path, folder))[0]).casefold()


def _files(pairs: list[Pair]) -> Files:
    images, masks = map(list, zip(*pairs, strict=True))
    return Files(torch.zeros(len(pairs)), images, masks)
