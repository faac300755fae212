"""The samples of a run: chosen when it starts, and found again when it resumes."""

from typing import NamedTuple

import numpy as np

from archspec.data import Data, DataSource, Samples, open_data
from archspec.data.labels import class_name, match_targets, require_classes
from archspec.data.lineage import lineage_of, locate_all, other_data, recorded_split, shares_classes
from archspec.data.scanning import scan, scan_and_keep
from archspec.data.splitting import split_data
from archspec.diagnostics import plural
from archspec.network import Network
from archspec.ops import Shape
from archspec.runs import RunFolder
from archspec.runs.recipe import Recipe
from archspec.runs.records import DataOptions, DataRecord
from archspec.runs.split import Array, Role, Split
from archspec.runtime.distributed import Ranks
from archspec.runtime.progress import Reporter
from archspec.runtime.weights import Weights
from archspec.tasks import task_named
from archspec.tasks.base import Objective
from archspec.tasks.choosing import options_for


class Splits(NamedTuple):
    data: Data
    train: Samples
    val: Samples
    test: Samples | None
    split: Split  # what the run stores of them
    held_out: bool  # the validation samples were taken from the training split

    def record(self) -> DataRecord:
        return DataRecord(
            name=self.data.name,
            source=self.data.source,
            options=self.data.options,
            train=len(self.train),
            val=len(self.val),
            test=len(self.test or ()),
            held_out=self.held_out,
        )

    def describe(self) -> str:
        counts = [f"{plural(len(self.train), 'sample')} for training"]
        counts += [f"{len(self.val):,} {'held out ' if self.held_out else ''}for validation"]
        counts += [f"{len(self.test):,} for a test at the end"] if self.test else []
        return f"Data: {self.data.name}: {', '.join(counts)}"


def training_data(
    source: DataSource,
    options: DataOptions,
    network: Network,
    weights: Weights | None,
    objective: Objective,
) -> Data:
    """The data, with its task settled. If its classes are the weights', they take that order."""
    if weights and weights.run:
        options = options.following(RunFolder.open(weights.run).manifest.data.options)
    data = open_data(source, options_for(network, options, objective))
    require_classes(data)
    known = weights.classes if weights else None
    if (
        known
        and data.masks is None
        and sorted(map(class_name, known)) == sorted(map(class_name, data.classes))
    ):
        return match_targets(data, known)
    return data


def choose_samples(
    data: Data,
    recipe: Recipe,
    weights: Weights | None,
    ranks: Ranks,
    reporter: Reporter,
    keep: Shape | None = None,
) -> Splits:
    """Split the data. Small files that have the shape `keep` stay decoded."""
    lineage = ranks.from_rank_zero(lambda: lineage_of(weights, data, reporter))
    data, prints = scan_and_keep(data, keep, lineage, ranks, reporter)
    same_classes = shares_classes(weights, data)
    outcome = ranks.from_rank_zero(
        lambda: split_data(data, prints, recipe.val_fraction, recipe.seed, lineage, same_classes)
    )
    splits = _take(data, outcome.split, np.arange(len(prints)), outcome.held_out)
    reporter.say(
        splits.describe(), task_named(data.task).describe(data), *data.notes, *outcome.notes
    )
    return splits


def find_samples(run: RunFolder, data: Data, ranks: Ranks, reporter: Reporter) -> Splits:
    """The run's own samples in their own order, however the files are now called."""
    split = ranks.from_rank_zero(lambda: recorded_split(run, data, reporter))
    if split is None:
        raise other_data(run, data, "it has other names or labels")
    data = match_targets(data, run.classes)
    prints = scan(data, data.samples, split, ranks, reporter)
    rows = locate_all(run, split, data, prints)
    split.stamps[: len(rows)] = prints.stamps[rows]  # so that moved files are read only this once
    splits = _take(data, split, rows, run.manifest.data.held_out)
    reporter.say(splits.describe())
    return splits


def _take(data: Data, split: Split, rows: Array, held_out: bool) -> Splits:
    """`rows` says where in `data` the first samples of `split` are."""
    train, val, test = (
        data.samples[rows[split.rows(role)]] for role in (Role.TRAIN, Role.VAL, Role.TEST)
    )
    return Splits(data, train, val, test if len(test) else None, split, held_out)
