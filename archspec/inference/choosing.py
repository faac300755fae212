"""Which samples `eval` scores: never, unless it is told to, those that the weights trained on."""

import numpy as np

from archspec.data import Data
from archspec.data.lineage import lineage_of, locate, other_data, recorded_split
from archspec.data.samples import Selection
from archspec.data.scanning import scan
from archspec.data.splitting import Links
from archspec.diagnostics import ArchspecError, listing, plural, quote
from archspec.runs import RunFolder
from archspec.runs.split import Role, Split
from archspec.runtime.distributed import ALONE
from archspec.runtime.progress import Reporter
from archspec.runtime.weights import Weights

SPLITS = {"train": Role.TRAIN, "val": Role.VAL, "test": Role.TEST}


def own_samples(run: RunFolder, data: Data, split: str | None, reporter: Reporter) -> Selection:
    """The samples that had this role in the run, wherever in its `data` they are now."""
    if split == "all":
        return data.samples
    recorded = recorded_split(run, data, reporter)
    if recorded is None:
        raise other_data(run, data, "it has other names or labels")
    wanted = recorded[recorded.rows(SPLITS[split or "val"])]
    if not len(wanted):
        raise ArchspecError(f"{run.path} has no {split} split")
    prints = scan(data, data.samples, recorded, ALONE, reporter)
    rows = locate(wanted, prints, data.codes)
    if missing := int((rows < 0).sum()):
        change = f"{missing:,} of the {plural(len(rows), 'sample')} to score are gone"
        raise other_data(run, data, change)
    if relabelled := int((data.codes[rows] != wanted.labels).sum()):
        reporter.say(
            f"Note: the scores use the present labels, which differ from the run's for "
            f"{plural(relabelled, 'sample')}"
        )
    return data.samples[rows]


def given_split(data: Data, split: str | None) -> Data:
    """The data with only the split to score: the named one, or else val, test or all there is."""
    if split == "all":
        return data
    usual = next(role for role in (Role.VAL, Role.TEST, Role.TRAIN) if role in data.parts)
    role = usual if split is None else SPLITS[split]
    if role not in data.parts:
        names = [name for name, each in SPLITS.items() if each in data.parts]
        raise ArchspecError(f"{data.name} has no {quote(split)} split, only {listing(names)}")
    return data.only(role)


def unseen_samples(data: Data, whole: Data, weights: Weights, reporter: Reporter) -> Selection:
    """The samples of `data` that are not among the weights' training samples, nor linked to them.

    `whole` is the data with all its splits.
    """
    lineage = lineage_of(weights, whole, reporter)
    if lineage is None:
        return data.samples
    prints = scan(data, data.samples, lineage, ALONE, reporter)
    # The run has already kept its own validation and test samples apart.
    unseen = np.isin(prints.digests, lineage.digests[lineage.rows(Role.VAL, Role.TEST)])
    if not unseen.all():
        samples = Split.of(prints, Role.VAL, groups=data.samples.groups)
        unseen |= ~Links.find(samples, lineage.trained_on(), same_classes=True).trained_on()
    if not unseen.any():
        raise ArchspecError(
            f"the weights were trained on all of {data.name}, so its score would mean nothing",
            help="give other data; `eval --split all` scores it anyway",
        )
    if seen := int((~unseen).sum()):
        reporter.say(
            f"Left out {plural(seen, 'sample')} that the weights were trained on, or on a copy or "
            "the group of; `eval --split all` scores those too"
        )
    return data.samples[np.flatnonzero(unseen)]
