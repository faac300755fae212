"""Deciding what a run trains on, validates on and is tested on, so that nothing leaks.

Copies of one image, and the rows of one group, form a unit that never straddles two splits. What
earlier runs trained on never counts in a score.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from archspec.data.copies import copy_sets, merge_sets
from archspec.data.samples import Data
from archspec.data.seeds import derive
from archspec.diagnostics import ArchspecError, plural, quote
from archspec.runs.split import Array, Fingerprints, Role, Split

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing


@dataclass(frozen=True)
class Links:
    """Which samples must stay in one split.

    The arrays cover the samples at hand, followed by those that earlier runs trained on.
    """

    copies: Array  # a number that a sample shares with its copies
    units: Array  # a number that a sample shares with its copies and with its group
    count: int  # of the samples at hand

    @classmethod
    def find(cls, samples: Split, earlier: Split, same_classes: bool) -> "Links":
        copies = copy_sets(Split.join([samples, earlier]))
        # Another data set's groups may have the same names by chance.
        is_related = same_classes or np.isin(copies[len(samples) :], copies[: len(samples)]).any()
        earlier_groups = earlier.groups if is_related else np.zeros_like(earlier.groups)
        groups = np.concatenate([samples.groups, earlier_groups])
        order = np.flatnonzero(groups)[np.argsort(groups[groups != 0], kind="stable")]
        neighbours = np.stack([order[:-1], order[1:]], 1)
        pairs = copies[neighbours[groups[order[:-1]] == groups[order[1:]]]]
        return cls(copies, merge_sets(copies, pairs), len(samples))

    def reach(self, chosen: Array) -> Array:
        """Whether each sample at hand is in a unit with one of the `chosen`."""
        own = self.units[: self.count]
        return np.isin(own, own[chosen])

    def trained_on(self) -> Array:
        """Whether each sample at hand is in a unit that an earlier run trained on."""
        return np.isin(self.units[: self.count], self.units[self.count :])


class Outcome(NamedTuple):
    split: Split  # its first rows are the data's samples, in their order
    copies: Array  # as in `Links`
    held_out: bool  # the validation samples were taken from the training split
    notes: list[str]


def split_data(
    data: Data,
    prints: Fingerprints,
    fraction: float,
    seed: int,
    lineage: Split | None = None,
    same_classes: bool = False,
) -> Outcome:
    """Give each sample its role, holding out `fraction` if the data has no validation split.

    `lineage` is the split of the run that this one starts from, and `same_classes` says whether
    that run had any of these classes.
    """
    if data.train is None:
        raise ArchspecError(f"{data.name} has no training split")
    split = Split.of(prints, data.roles, data.codes, data.samples.groups)
    lineage = split[np.arange(0)] if lineage is None else lineage
    earlier = lineage.trained_on()
    links = Links.find(split, earlier, same_classes)
    roles = split.roles  # changed in place
    seen = links.trained_on()
    notes = []

    def leave_out(chosen: Array, kind: str, reason: str) -> None:
        if len(rows := np.flatnonzero(chosen)):
            roles[rows] = Role.LEFT_OUT
            example = data.samples.name(int(rows[0]))
            notes.append(f"Left out {plural(len(rows), kind)} {reason}, such as {example}")

    linked = "with a copy or their group" if split.groups.any() else "with a copy"
    before = "that the weights were trained on"
    leave_out(seen & (roles == Role.TEST), "test sample", before)
    leave_out(seen & (roles == Role.VAL), "validation sample", before)
    tested = links.reach(roles == Role.TEST)
    leave_out(tested & (roles == Role.VAL), "validation sample", f"{linked} in the test split")
    scored = tested | links.reach(roles == Role.VAL)
    leave_out(scored & (roles == Role.TRAIN), "training sample", f"{linked} in another split")

    held_out = not (roles == Role.VAL).any()
    if held_out:
        held_before = np.isin(split.digests, lineage.digests[lineage.rows(Role.VAL, Role.TEST)])
        by_stratum = replace(split, labels=data.strata)
        units = links.units[: len(split)]
        roles[_hold_out(by_stratum, units, seen, held_before, fraction, seed)] = Role.VAL
    _require_both(data, split, seen)
    if data.task == "classification":
        notes += _conflicts(data, split, links.copies[: len(split)])

    is_new = ~np.isin(earlier.digests, split.digests[roles == Role.TRAIN])
    inherited = Split.of(earlier, Role.INHERITED, groups=earlier.groups)[np.flatnonzero(is_new)]
    return Outcome(Split.join([split, inherited]), links.copies[: len(split)], held_out, notes)


def _hold_out(
    split: Split, units: Array, seen: Array, preferred: Array, fraction: float, seed: int
) -> list[int]:
    """Choose the rows to validate on: whole units, up to about `fraction` of each class.

    Each class keeps some samples for training. The units' order follows from their content, so
    it does not change when other files come or go.
    """
    rows = split.rows(Role.TRAIN)
    remaining = np.bincount(split.labels[rows]).tolist()
    wanted = [max(1, round(fraction * count)) for count in remaining]
    taken = [0] * len(wanted)

    free = rows[~seen[rows]]
    scrambled = (split.digests[free] ^ np.uint64(derive(seed, "split"))) * _GOLDEN_RATIO
    members = defaultdict(list)
    order = free[np.lexsort((scrambled, ~preferred[free]))]
    for unit, row in zip(units[order].tolist(), order.tolist(), strict=True):
        members[unit].append(row)

    labels = split.labels.tolist()
    chosen = []

    def take(unit: list[int], only_for_missing: bool) -> None:
        counts: dict[int, int] = defaultdict(int)
        for row in unit:
            counts[labels[row]] += 1
        if only_for_missing:
            helps = any(taken[label] == 0 for label in counts)
        else:  # whether the unit brings the classes nearer to their shares
            error_before = sum(abs(wanted[label] - taken[label]) for label in counts)
            error_after = sum(abs(wanted[label] - taken[label] - counts[label]) for label in counts)
            helps = error_after < error_before
        if helps and all(remaining[label] > count for label, count in counts.items()):
            for label, count in counts.items():
                taken[label] += count
                remaining[label] -= count
            chosen.extend(unit)
            unit.clear()

    for unit in members.values():
        take(unit, only_for_missing=False)
    if 0 in taken:  # a class whose units are all too large gives its smallest
        for unit in sorted(members.values(), key=len):
            take(unit, only_for_missing=True)
    return chosen


def _require_both(data: Data, split: Split, seen: Array) -> None:
    trained = set(split.labels[split.rows(Role.TRAIN)].tolist())
    given = set(split.labels[data.roles == Role.TRAIN].tolist())
    lost = sorted(given - trained) if data.task == "classification" else []
    if lost or not trained:
        which = f" of {quote(data.classes[lost[0]])}" if lost else ""
        raise ArchspecError(
            f"every training sample{which} in {data.name} has a copy, or its group, in the "
            "validation or test split",
            help="remove those splits, and a part of the training split will be held out",
        )
    if len(split.rows(Role.VAL)):
        return
    if seen.any():
        raise ArchspecError(
            f"the weights were trained on all that {data.name} could hold out for validation",
            help="add new samples, or keep those that the earlier run held out",
        )
    raise ArchspecError(
        f"{data.name} has nothing to hold out for validation: each class is one image with its "
        "copies, or one group",
        help="add images, or give the data a `val` split",
    )


def _conflicts(data: Data, split: Split, copies: Array) -> list[str]:
    """A note on copies that have different labels."""
    _, firsts, sets = np.unique(copies, return_index=True, return_inverse=True)
    if not len(rows := np.flatnonzero(split.labels != split.labels[firsts[sets]])):
        return []
    pair = [int(firsts[sets[rows[0]]]), int(rows[0])]
    a, b = (f"{data.samples.name(n)} ({data.classes[split.labels[n]]})" for n in pair)
    count = plural(len(rows), "sample")
    return [f"Note: {count} with a copy in another class, such as {a} and {b}"]
