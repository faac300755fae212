"""What follows from confusion counts: each class's scores, and the most confused classes."""

from collections import Counter
from statistics import fmean
from typing import NamedTuple

type Counts = list[tuple[int, int, int]]  # true label, predicted label and count


class ClassScore(NamedTuple):
    label: str
    samples: int
    predicted: int  # how many samples were taken for this class
    precision: float  # 0 if none were
    recall: float | None  # None if it has no samples


def class_scores(counts: Counts, classes: list[str]) -> list[ClassScore]:
    samples, predicted, right = ([0] * len(classes) for _ in range(3))
    for true, guess, count in counts:
        samples[true] += count
        predicted[guess] += count
        if true == guess:
            right[true] = count
    scores = []
    for name, total, taken, hits in zip(classes, samples, predicted, right, strict=True):
        precision = hits / taken if taken else 0.0
        recall = hits / total if total else None
        scores.append(ClassScore(name, total, taken, precision, recall))
    return scores


def balanced_accuracy(scores: list[ClassScore]) -> float:
    """The mean recall of the classes that have samples."""
    return fmean(score.recall for score in scores if score.recall is not None)


class Confusion(NamedTuple):
    shown: list[int]  # labels, in order
    counts: Counter[tuple[int, int]]  # by true and predicted label
    totals: Counter[int]  # by true label


def most_confused(entries: Counts, classes: int, most: int) -> Confusion:
    """Choose up to `most` classes to show: those that take part in the most mistakes."""
    counts = Counter({(true, predicted): count for true, predicted, count in entries})
    totals: Counter[int] = Counter()
    mistakes: Counter[int] = Counter()
    for (true, predicted), count in counts.items():
        totals[true] += count
        if true != predicted:
            mistakes.update({true: count, predicted: count})
    worst_first = sorted(range(classes), key=lambda label: -mistakes[label])
    return Confusion(sorted(worst_first[:most]), counts, totals)


class Pair(NamedTuple):
    true: int
    predicted: int
    samples: int
    share: float  # of the true class's samples


def confused_pairs(entries: Counts) -> list[Pair]:
    """Each kind of mistake, the most frequent first."""
    totals: Counter[int] = Counter()
    for true, _, count in entries:
        totals[true] += count
    pairs = [Pair(true, other, n, n / totals[true]) for true, other, n in entries if true != other]
    return sorted(pairs, key=lambda pair: (pair.samples, pair.share), reverse=True)
