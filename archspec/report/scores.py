"""A run's or an evaluation's scores for the terminal, whatever its task."""

from collections.abc import Mapping
from math import inf
from typing import Any

from archspec.diagnostics import plural, printable
from archspec.report.tables import line, widths_of
from archspec.report.wording import shorten
from archspec.runs.tasks import LOSS, Metric, TaskRecord

_MOST_ROWS = 30  # a longer table is cut down
_LOWEST_RECALLS = 20  # the rows kept of a long table of scores
_ROWS_AT_EACH_END = 8  # the rows kept of a long table of counts
_LONGEST_NAME = 40
_SHARES = ("iou", "average_precision", "precision", "recall")
_NUMBER = Metric(name="value", title="")

Row = Mapping[str, Any]


def figures_text(metrics: tuple[Metric, ...], figures: Row, prefix: str = "") -> str:
    """`top-1 91.20%, loss 0.3121`, for those of the metrics that `figures` has."""
    phrases = []
    for metric in metrics:
        value = figures.get(prefix + metric.name)
        if value is not None:
            number = f"{value:.4f}" if metric == LOSS else metric.with_unit(value)
            phrases.append(f"{metric.in_a_sentence} {number}")
    return ", ".join(phrases)


def scores_text(task: TaskRecord, scores: Row, split: str = "") -> str:
    samples = plural(scores["samples"], f"{split} sample".strip())
    return printable(f"{figures_text(task.metrics, scores)} on {samples}")


def breakdown(scores: Row) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of the scores by class or by target. Both are empty without any."""
    rows = scores.get("per_class") or scores.get("per_target") or []
    keys = [key for key in rows[0] if key != "predicted"] if rows else []
    names = {"label": "class", "samples": "pixels" if "iou" in keys else "samples"}
    header = [names.get(key, key.replace("_", " ")) for key in keys]
    return header, [[_cell(key, row[key]) for key in keys] for row in rows]


def score_table(scores: Row) -> str:
    """Tabulate the scores by class or target. Of many classes, only the lowest recalls show."""
    rows = [row for row in scores.get("per_class", ()) if row["samples"] or row["predicted"]]
    footnote = ""
    if len(rows) > _MOST_ROWS:
        footnote = f"\nThe lowest recalls of {plural(len(rows), 'class')}; --json has all"
        rows.sort(key=lambda row: inf if row["recall"] is None else row["recall"])
        rows = rows[:_LOWEST_RECALLS]
    header, cells = breakdown({**scores, "per_class": rows})
    return text_table([header, *cells]) + footnote if cells else ""


def count_table(classes: list[str], counts: dict[str, list[int]], totals: list[int]) -> str:
    """Tabulate each split's samples by class. Of many classes, the largest and smallest show."""
    rows = [
        [name, *(f"{split[label]:,}" for split in counts.values())]
        for label, name in enumerate(classes)
    ]
    if len(rows) > _MOST_ROWS:
        first = next(iter(counts.values()))
        rows = [rows[label] for label in sorted(range(len(rows)), key=lambda n: -first[n])]
        gap = [f"… {len(rows) - 2 * _ROWS_AT_EACH_END:,} more", *[""] * len(counts)]
        rows[_ROWS_AT_EACH_END:-_ROWS_AT_EACH_END] = [gap]
    return text_table([["class", *counts], *rows, ["all", *(f"{total:,}" for total in totals)]])


def text_table(rows: list[list[str]]) -> str:
    rows = [[shorten(name, _LONGEST_NAME), *cells] for name, *cells in rows]
    widths = widths_of(rows)
    return "\n".join(line(row, widths) for row in rows)


def _cell(key: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if key in _SHARES:
        return f"{value:.1%}"
    return f"{value:,}" if isinstance(value, int) else _NUMBER.show(value)
