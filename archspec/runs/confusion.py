"""A run's confusion counts, cut down to what a figure can show."""

from collections import Counter
from typing import NamedTuple


class Confusion(NamedTuple):
    shown: list[int]  # labels, in order
    counts: Counter[tuple[int, int]]  # by true and predicted label
    totals: Counter[int]  # by true label


def most_confused(entries: list[tuple[int, int, int]], classes: int, most: int) -> Confusion:
    """Of more than `most` classes, it shows those that take part in the most mistakes."""
    counts = Counter({(true, predicted): count for true, predicted, count in entries})
    totals: Counter[int] = Counter()
    mistakes: Counter[int] = Counter()
    for (true, predicted), count in counts.items():
        totals[true] += count
        if true != predicted:
            mistakes.update({true: count, predicted: count})
    worst_first = sorted(range(classes), key=lambda label: -mistakes[label])
    return Confusion(sorted(worst_first[:most]), counts, totals)
