"""NumPy's `.npz` files: images, signals or volumes in one array, and their labels in another."""

import re
import zipfile
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from archspec.data.labels import classes_of, group_name, label_text, labels_for
from archspec.data.listing import split_named
from archspec.data.pairs import with_mask_classes
from archspec.data.samples import Arrays, Data
from archspec.data.seeds import digest
from archspec.data.targets import Targets, targets_of_numbers, task_of_numbers
from archspec.diagnostics import ArchspecError, listing, quote
from archspec.runs.records import DataOptions
from archspec.runs.split import Array, Role

SUFFIXES = (".npz", ".npy")
_SAMPLE_NAMES = {"x", "images", "image", "data", "inputs", "signals", "volumes", "features"}
_LABEL_NAMES = {"y", "labels", "label", "targets", "target", "masks", "mask"}
_LAYOUT = "save the samples as `x` and their labels as `y`, or as `x_train`, `y_train` and so on"

Named = dict[str, Array]


def open_arrays(file: Path, options: DataOptions) -> Data:
    arrays = _load(file)
    names = arrays.pop("classes", None)
    found = []  # for each split: its role, its samples without labels, and the labels as stored
    used: set[str | None] = set()
    for role, members in _by_split(arrays).items():
        x = _pick(members, _SAMPLE_NAMES, samples=True)
        y = _labels_key(members, options)
        if x is None or y is None:
            continue
        group = _group_key(members, options)
        keys = (x, y, group, _pick(members, {"split"}))
        for key in filter(None, keys):
            if arrays[key].shape[:1] != arrays[x].shape[:1]:
                sizes = f"{x} is {list(arrays[x].shape)} and {key} {list(arrays[key].shape)}"
                raise ArchspecError(f"in {file}, {sizes}: each needs one row for each sample")
        used.update(keys)
        found += _divide(file, arrays, role or Role.TRAIN, *keys)
    if not found:
        shown = listing(f"{key} {list(array.shape)}" for key, array in arrays.items())
        message = f"which arrays of {file} are samples and labels? It has {shown}"
        raise ArchspecError(message, _LAYOUT)

    if len({stored.shape[1:] for _, _, stored in found}) > 1:
        raise ArchspecError(f"in {file}, the labels of the splits differ in their shapes")
    places = [f"the label of {s.name(n)}" for _, s, _ in found for n in range(len(s))]
    _, _, first_labels = found[0]
    has_masks = first_labels.ndim > 2 and first_labels[0].squeeze().ndim > 1
    if has_masks:
        targets = Targets("segmentation", [], torch.zeros(len(places)))
    else:
        targets = _targets(np.concatenate([stored for _, _, stored in found]), places, options)
    labels = torch.split(targets.labels, [len(samples) for _, samples, _ in found])
    splits = {
        role: replace(samples, labels=own, masks=stored if has_masks else None)
        for (role, samples, stored), own in zip(found, labels, strict=True)
    }
    if len(splits) < len(found):
        raise ArchspecError(f"{file} has two sets of arrays for one split", _LAYOUT)
    unused = [key for key in arrays if key not in used]
    left_out = {"no samples or labels": [f"{file}:{key}" for key in unused]} if unused else {}
    train, val, test = (splits.get(role) for role in (Role.TRAIN, Role.VAL, Role.TEST))
    data = Data(str(file), targets.classes, train, val, test, str(file.resolve()), options)
    data = replace(data, task=targets.task, left_out=left_out)
    data = with_mask_classes(data) if has_masks else data
    return _with_names(data, names) if all(map(str.isdecimal, data.classes)) else data


def unlabelled_arrays(file: Path) -> Arrays:
    """The samples in a file, to predict on."""
    arrays = _load(file)
    keys = [_pick(members, _SAMPLE_NAMES, samples=True) for members in _by_split(arrays).values()]
    found = list(filter(None, keys))
    if len(found) != 1:
        help = "save those to predict on in a file of their own, with a first axis that counts them"
        raise ArchspecError(f"{file} has {len(found)} arrays of samples, not one", help)
    images = _as_tensor(arrays[found[0]], f"{file}:{found[0]}")
    title = str(file) if file.suffix.lower() == ".npy" else f"{file}:{found[0]}"
    return Arrays(torch.zeros(len(images), dtype=torch.long), images, title)


def _load(file: Path) -> Named:
    try:
        content = np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {"x": content}
        with content:
            return {key: np.asarray(content[key]) for key in content.files}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            message = f"{file} holds Python objects, and loading them could run code"
            help = "save numbers or text, as `np.array(labels, str)`"
            raise ArchspecError(message, help) from None
        raise ArchspecError(f"{file} is damaged, or is not a file of NumPy arrays") from None


def _by_split(arrays: Named) -> dict[Role | None, Named]:
    grouped: dict[Role | None, Named] = defaultdict(dict)
    for key, array in arrays.items():
        grouped[split_named(key)][key] = array
    return grouped


def _pick(members: Named, names: set[str], samples: bool = False) -> str | None:
    """Return the key of the one array that has any of these words in its name, or None.

    With `samples`, only arrays with several values in a row count. If none of those has such a
    name, the one that is not named like labels is taken.
    """
    named = [
        key for key in members if key in names or names & set(re.findall("[a-z]+", key.lower()))
    ]
    if samples:
        large = [
            key for key, array in members.items() if array.ndim > 1 and array.size > len(array)
        ]
        unnamed = [key for key in large if _pick({key: members[key]}, _LABEL_NAMES) is None]
        named = [key for key in named if key in large] or unnamed
    return named[0] if len(named) == 1 else None


def _labels_key(members: Named, options: DataOptions) -> str | None:
    if options.target:
        return _pick(members, {str(options.target)})
    samples = _pick(members, _SAMPLE_NAMES, samples=True)
    others = [key for key in members if key != samples]
    if key := _pick(members, _LABEL_NAMES):
        return key
    return others[0] if len(others) == 1 else None


def _group_key(members: Named, options: DataOptions) -> str | None:
    chosen = options.group or options.earlier_group
    if chosen and (key := _pick(members, {chosen})):
        return key
    return _pick(members, {"group", "groups"})


def _divide(
    file: Path, arrays: Named, role: Role, x: str, y: str, group: str | None, split: str | None
) -> list[tuple[Role, Arrays, Array]]:
    """One set of arrays, divided by its `split` array if it has one."""
    title = f"{file}:{x}"
    images = _as_tensor(arrays[x], title)
    groups = np.zeros(len(images), np.uint64)
    if group:
        groups[:] = [digest(group_name(name).encode()) for name in arrays[group].tolist()]
    roles = np.full(len(images), role)
    if split:
        for row, name in enumerate(arrays[split].tolist()):
            if (named := split_named(label_text(name))) is None:
                message = f"{file}:{split}[{row}] is {quote(name)}, not `train`, `val` or `test`"
                raise ArchspecError(message)
            roles[row] = named

    parts = []
    for each in np.unique(roles).tolist():
        rows = np.flatnonzero(roles == each)
        own = images if len(rows) == len(images) else images[torch.from_numpy(rows)]
        samples = Arrays(torch.from_numpy(rows), own, title, rows, groups=groups[rows])
        parts.append((Role(each), samples, arrays[y][rows]))
    return parts


def _as_tensor(array: Array, title: str) -> torch.Tensor:
    if array.dtype.kind not in "buif" or not array.size:
        raise ArchspecError(f"{title} holds no real numbers")
    if array.dtype == np.uint8:
        return torch.from_numpy(array)
    values = array.astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(values.reshape(len(values), -1)).all(1))):
        raise ArchspecError(f"{title}[{bad[0]}] has a value that is not finite")
    return torch.from_numpy(values)


def _targets(stored: Array, places: list[str], options: DataOptions) -> Targets:
    values = stored.reshape(len(stored), -1)
    if values.dtype.kind in "buif":
        if values.shape[1] > 1 or task_of_numbers(values, options) != "classification":
            names = [str(column) for column in range(values.shape[1])]
            return targets_of_numbers(values.astype(np.float64), names, places, options)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise ArchspecError(f"{places[bad[0]]} is not a label")
    elif values.shape[1] > 1 or options.task not in (None, "classification"):
        raise ArchspecError(f"{places[0]} is text, which can only be the one class of a sample")
    texts = [label_text(label) for label in values[:, 0].tolist()]
    classes = classes_of(texts)
    return Targets("classification", classes, labels_for(texts, classes))


def _with_names(data: Data, names: Array | None) -> Data:
    """Labels that are whole numbers index the array `classes`, if the file has it."""
    if names is None:
        return data
    classes = [label_text(name) for name in names.ravel().tolist()]
    table = [int(label) for label in data.classes]
    if max(table) >= len(classes):
        raise ArchspecError(f"{data.name} has the label {max(table)}, and {len(classes)} `classes`")
    if data.task != "classification":
        return replace(data, classes=[classes[number] for number in table])
    return data.with_classes(classes, table)
