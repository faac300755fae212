"""What the trainer would see in some data, without training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from archspec.data.copies import copy_sets
from archspec.data.labels import require_classes
from archspec.data.samples import Data
from archspec.data.scanning import scan
from archspec.data.sources import DataSource, open_data
from archspec.data.splitting import Outcome, split_data
from archspec.runs.recipe import load_recipe
from archspec.runs.records import DataOptions, Ignore
from archspec.runs.split import Array, Fingerprints, Role, Split
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter

SPLITS = (Role.TRAIN, Role.VAL, Role.TEST)


@dataclass(frozen=True)
class DataSummary:
    name: str
    task: str
    target: str | list[str] | None  # the columns, for a table
    classes: list[str]  # or the labels, or the columns of a regression
    samples: dict[str, int]  # in each split that there is
    counts: dict[str, list[int]]  # for each split, the samples that have each class
    ranges: dict[str, list[float]]  # each column of a regression: its least, mean and largest
    ignored: list[str]  # the values of masks that do not count
    held_out: bool  # the validation samples are taken from the training split
    groups: int
    sizes: dict[str, list[int]]  # the smallest, the median and the largest sample
    copies: list[list[str]]  # sets of samples with the same content
    near_copies: list[list[str]]  # sets of images that were saved again or resized
    left_out: dict[str, list[str]]  # files, folders and rows, by the reason
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def describe_data(
    data: DataSource,
    target: str | Sequence[str] | None = None,
    images: str | None = None,
    group: str | None = None,
    task: str | None = None,
    val_fraction: float | None = None,
    seed: int | None = None,
    quiet: bool = False,
    ignore: Ignore = None,
) -> DataSummary:
    """Read and split `data` as `train` would with these settings, and say what it found."""
    recipe = load_recipe(val_fraction=val_fraction, seed=seed)
    opened = open_data(data, DataOptions.of(target, images, group, task, ignore))
    require_classes(opened)
    prints = scan(opened, opened.samples, None, ALONE, Reporter(quiet))
    if opened.train:
        outcome = split_data(opened, prints, recipe.val_fraction, recipe.seed)
    else:
        split = Split.of(prints, opened.roles, opened.codes, opened.samples.groups)
        outcome = Outcome(split, copy_sets(prints), False, ["Note: there is no training split"])
    split = outcome.split
    sets = _sets(outcome.copies)
    left_out = dict(opened.left_out)
    if len(leaking := split.rows(Role.LEFT_OUT)):
        left_out["a leak into another split"] = _names(opened, leaking)
    splits = {role.name.lower(): rows for role in SPLITS if len(rows := split.rows(role))}
    return DataSummary(
        name=opened.name,
        task=opened.task,
        target=opened.options.target,
        classes=opened.classes,
        samples={name: len(rows) for name, rows in splits.items()},
        counts={name: _counts(opened, rows) for name, rows in splits.items()},
        ranges=_ranges(opened),
        ignored=opened.masks.ignored if opened.masks else [],
        held_out=outcome.held_out,
        groups=len(np.setdiff1d(split.groups, [0])),
        sizes=_sizes(opened, prints),
        copies=[_names(opened, rows) for rows in _sets(prints.digests)],
        near_copies=[_names(opened, rows) for rows in sets if len(set(prints.digests[rows])) > 1],
        left_out=left_out,
        notes=opened.notes + outcome.notes,
    )


def _counts(data: Data, rows: Array) -> list[int]:
    labels = data.samples.labels.numpy()[rows]
    if data.task == "regression":
        return []
    if labels.ndim == 1:
        return list(map(int, np.bincount(labels, minlength=len(data.classes))))
    return list(map(int, np.count_nonzero(labels, axis=0)))


def _ranges(data: Data) -> dict[str, list[float]]:
    if data.task != "regression":
        return {}
    columns = zip(data.classes, data.samples.labels.t(), strict=False)
    return {name: [float(own.min()), float(own.mean()), float(own.max())] for name, own in columns}


def _sets(numbers: Array) -> list[Array]:
    """The rows of each number that occurs more than once."""
    _, sets, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(counts[sets] > 1)
    shared = shared[np.argsort(sets[shared], kind="stable")]
    found = np.split(shared, np.cumsum(counts[counts > 1]))[:-1]
    return sorted(found, key=lambda rows: rows[0])


def _names(data: Data, rows: Array) -> list[str]:
    return [data.samples.name(row) for row in rows.tolist()]


def _sizes(data: Data, prints: Fingerprints) -> dict[str, list[int]]:
    shapes = prints.shapes
    if not shapes.all():  # signals or volumes
        shapes = np.array([np.asarray(data.samples.read(0)).shape])
    by_size = shapes[np.argsort(shapes[:, -2:].prod(1, dtype=np.int64), kind="stable")].tolist()
    return {"smallest": by_size[0], "median": by_size[len(by_size) // 2], "largest": by_size[-1]}
