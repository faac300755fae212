"""Tables with a row for each class, for the terminal."""

from archspec.diagnostics import plural, printable
from archspec.report.tables import line, widths_of
from archspec.report.wording import shorten
from archspec.runs.confusion import ClassScore

_MOST_ROWS = 30
_LONGEST_NAME = 40


def count_table(classes: list[str], counts: dict[str, list[int]]) -> str:
    """`counts` has each split's samples by class. Of many classes, it shows the extremes."""
    rows = [
        [_name(name), *(f"{split[label]:,}" for split in counts.values())]
        for label, name in enumerate(classes)
    ]
    if len(rows) > _MOST_ROWS:
        first = next(iter(counts.values()))
        rows = [rows[label] for label in sorted(range(len(rows)), key=lambda n: -first[n])]
        rows[8:-8] = [[f"… {len(rows) - 16:,} more", *[""] * len(counts)]]
    totals = ["all", *(f"{sum(split):,}" for split in counts.values())]
    return _table([["class", *counts], *rows, totals])


def score_table(scores: list[ClassScore]) -> str:
    """Of many classes, it shows those with the lowest recall."""
    met = [score for score in scores if score.samples or score.predicted]
    shown, rest = met, ""
    if len(met) > _MOST_ROWS:
        shown = sorted(met, key=lambda score: 2 if score.recall is None else score.recall)[:20]
        rest = f"\nThe lowest recalls of {plural(len(met), 'class')}; --json has all"
    rows = [
        [_name(score.label), f"{score.samples:,}", f"{score.precision:.1%}", _share(score.recall)]
        for score in shown
    ]
    return _table([["class", "samples", "precision", "recall"], *rows]) + rest


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _name(name: str) -> str:
    return shorten(printable(name), _LONGEST_NAME)


def _table(rows: list[list[str]]) -> str:
    widths = widths_of(rows)
    return "\n".join(line(row, widths) for row in rows)
