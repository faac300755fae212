"""What earlier runs did with samples: finding a run's own again, and what weights have seen."""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import torch

from archspec.data.labels import match_names
from archspec.data.samples import Data, Selection
from archspec.data.scanning import scan
from archspec.data.sources import DataSource, open_data
from archspec.diagnostics import ArchspecError, plural
from archspec.runs import RunFolder, files
from archspec.runs.records import DataOptions
from archspec.runs.split import Array, Fingerprints, Role, Split
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights import Weights


def own_data(
    run: RunFolder, moved: DataSource | None = None, images: str | Path | None = None
) -> Data:
    """Open the data that a run was trained on. `moved` and `images` say where it is now."""
    record = run.manifest.data
    source = record.source if moved is None else moved
    options = record.options
    if source is None:
        raise ArchspecError(f"{run.path} was trained on a Dataset", help="pass it again as `data=`")
    if moved is None and Path(str(source)).is_absolute() and not Path(str(source)).exists():
        message = f"the data of {run.path} is no longer at {source}"
        raise ArchspecError(message, help="give its new place with --data")
    if not images and options.images and Path(options.images).is_dir():
        images = options.images
    chosen = DataOptions.of(options.target, images, ignore=options.ignore).following(options)
    chosen = chosen.for_trained(run.manifest.task, run.classes)
    data = open_data(source, chosen.model_copy(update={"inputs": tuple(run.network().inputs)}))
    return replace(data, options=data.options.model_copy(update={"task": options.task}))


def recorded_split(run: RunFolder, data: Data, reporter: Reporter) -> Split | None:
    """Return a run's split. Format 1 stored none, so it is drawn again if its data is found."""
    if (run.path / files.SPLIT).is_file():
        return Split.read(run.path / files.SPLIT)
    if not run.manifest.data.fingerprint:
        raise ArchspecError(f"{run.path} is damaged: it has no {files.SPLIT}")
    if split := _format_1_split(run, data, reporter):
        return split
    with suppress(ArchspecError, OSError):
        if run.manifest.data.source != data.source:
            return _format_1_split(run, own_data(run), reporter)
    return None


def lineage_of(weights: Weights | None, data: Data, reporter: Reporter) -> Split | None:
    """What is known of the samples that the weights were trained on."""
    if weights is None:
        return None
    if weights.parts:
        known = [split for part in weights.parts if (split := lineage_of(part, data, reporter))]
        return Split.join(known) if known else None
    if weights.run is None:
        header = weights.provenance.trained_on
        if header is None and weights.classes == data.classes:
            reporter.say(_unknown(weights.source))
        elif header and shares_classes(weights, data):
            reporter.say(
                f"Note: {weights.source} knows only the very files that it was trained on; its "
                "run's folder also knows their near-copies and groups"
            )
        return None if header is None else Split.from_header(header)
    run = RunFolder.open(weights.run)
    if split := recorded_split(run, data, reporter):
        return split
    if run.manifest.data.held_out and data.source and run.manifest.data.source == data.source:
        raise ArchspecError(
            f"{run.path} does not record its samples, and {data.name} has changed since, so there "
            "is no telling which of them it was trained on",
            help="put the files back as they were and resume it for a step, which records them; "
            "or use a copy of the data that has a `val` split of new images",
        )
    if set(run.classes) & set(data.classes):
        reporter.say(_unknown(weights.source))
    return None


def shares_classes(weights: Weights | None, data: Data) -> bool:
    sources = (weights, *weights.parts) if weights else ()
    return any(set(each.classes or ()) & set(data.classes) for each in sources)


def _unknown(source: str) -> str:
    return f"Note: {source} does not record its training samples, so they may be among those scored"


def locate(wanted: Split, prints: Fingerprints, labels: Array) -> Array:
    """For each wanted sample, a row of `prints` with its content, or -1. No row serves twice.

    Among copies, it prefers one that still has its label.
    """
    rows = np.full(len(wanted), -1)
    if np.array_equal(wanted.digests, prints.digests):  # nothing was renamed
        return np.arange(len(wanted))
    free: dict[int, list[int]] = defaultdict(list)
    for row, digest in reversed(list(enumerate(prints.digests.tolist()))):
        free[digest].append(row)
    targets = zip(wanted.digests.tolist(), wanted.labels, strict=True)
    for place, (digest, label) in enumerate(targets):
        if copies := free.get(digest):
            same = (n for n in reversed(range(len(copies))) if labels[copies[n]] == label)
            rows[place] = copies.pop(next(same, -1))
    return rows


def locate_all(run: RunFolder, split: Split, data: Data, prints: Fingerprints) -> Array:
    """The row in `data` of each sample that a run began with. Any other data is refused."""
    own = split[split.rows(Role.TRAIN, Role.VAL, Role.TEST, Role.LEFT_OUT)]
    labels = data.codes
    rows = locate(own, prints, labels)
    found = rows >= 0
    relabelled = "in another class" if data.task == "classification" else "with another target"
    changes = {
        "gone or changed": int((~found).sum()),
        "new": len(prints) - int(found.sum()),
        relabelled: int((labels[rows[found]] != own.labels[found]).sum()),
    }
    if any(changes.values()):
        listed = ", ".join(f"{plural(n, 'sample')} {how}" for how, n in changes.items() if n)
        raise other_data(run, data, listed)
    return rows


def other_data(run: RunFolder, data: Data, change: str) -> ArchspecError:
    return ArchspecError(
        f"{data.name} is not the data that {run.path} began with: {change}",
        help=f"to train on it, start a new run with `--weights {run.path}`; to score it, give "
        "`eval` --data. Either knows what this run was trained on",
    )


def _format_1_split(run: RunFolder, data: Data, reporter: Reporter) -> Split | None:
    """Format 1 drew its split from the seed and the files' order, and kept a digest of it."""
    with suppress(ArchspecError):
        data = match_names(data, run.classes)
    everything = np.arange(len(data.samples))
    for rows in (everything, _older_than(run, data.samples)):  # files may have been added since
        train, val = _format_1_parts(run, data, rows)
        fingerprint = _format_1_digest(data, train) + _format_1_digest(data, val)
        if fingerprint == run.manifest.data.fingerprint:
            others = np.setdiff1d(rows, np.concatenate([train, val]))
            samples = data.samples[np.concatenate([train, val, others])]
            counts = [len(train), len(val), len(others)]
            roles = np.repeat([Role.TRAIN, Role.VAL, Role.LEFT_OUT], counts)
            prints = scan(data, samples, None, ALONE, reporter)
            return Split.of(prints, roles, samples.labels.numpy())
    return None


def _older_than(run: RunFolder, samples: Selection) -> Array:
    if not run.manifest.created:
        return np.arange(0)
    created = datetime.fromisoformat(run.manifest.created).timestamp() + 1
    paths = map(samples.file, range(len(samples)))
    is_older = [path is not None and Path(path).stat().st_mtime <= created for path in paths]
    return np.flatnonzero(is_older)


def _format_1_parts(run: RunFolder, data: Data, rows: Array) -> tuple[Array, Array]:
    roles = data.roles[rows]
    if not run.manifest.data.held_out:  # then a test split stood in for a missing `val`
        return rows[roles == Role.TRAIN], rows[roles == (Role.VAL if data.val else Role.TEST)]
    recipe = run.recipe()
    labels = data.samples[rows].labels
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(recipe.seed))
    by_class = order[labels[order].argsort(stable=True)]
    held = np.zeros(len(labels), bool)
    if len(labels):
        for members in torch.split(by_class, labels.bincount().tolist()):
            count = min(max(1, round(recipe.val_fraction * len(members))), len(members) - 1)
            held[members[:count].numpy()] = True
    return rows[~held], rows[held]


def _format_1_digest(data: Data, rows: Array) -> str:
    samples = data.samples[rows]
    content = samples.labels.numpy().tobytes()
    if data.source and len(samples) and samples.file(0):
        content += os.fsencode("/".join(Path(samples.name(n)).name for n in range(len(samples))))
    return hashlib.sha256(content).hexdigest()[:16]
