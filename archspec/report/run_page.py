"""The page of a training run: its curves, confusion matrix and worst mistakes, then its network."""

from contextlib import suppress
from math import ceil, floor, isfinite, log10
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import UndefinedError

from archspec.diagnostics import ArchspecError
from archspec.report.files import save
from archspec.report.inspection import Inspection
from archspec.report.page import details, render
from archspec.runs import RunFolder
from archspec.runs.confusion import balanced_accuracy, class_scores, most_confused
from archspec.runs.files import PAGE

_MOST_CLASSES = 24
_TICKS = 5
_CURVES = (
    ("Loss", "{:.5g}", {"training": "train_loss", "validation": "val_loss"}),
    ("Top-1 accuracy", "{:.1%}", {"training": "train_top1", "validation": "val_top1"}),
    ("Learning rate", "{:.3g}", {"training": "lr"}),
)


class Chart(NamedTuple):
    """Places run from 0 to 1, from the left and from the bottom."""

    title: str
    lines: dict[str, list[tuple[float, float, str]]]  # each point with its tooltip
    across: list[tuple[float, str]]  # ticks
    up: list[tuple[float, str]]


def write_run_page(folder: str | Path) -> Path:
    run = RunFolder.open(folder)
    save(run.path / PAGE, run_page(run, Inspection(run.network())), ".html")
    return run.path / PAGE


def run_page(run: RunFolder, inspection: Inspection) -> str:
    metrics, best = [epoch.model_dump() for epoch in run.metrics()], run.validation()
    network_details = {}
    with suppress(ArchspecError):  # training must not end because its network is too large to draw
        network_details = details(inspection)
    try:
        test, scores = run.test(), class_scores(best.confusion, run.classes) if best else []
        return render(
            "run.html",
            inspection,
            run=run,
            classes=run.classes,
            metrics=metrics,
            best=best,
            scores=scores,
            balanced=scores and balanced_accuracy(scores),
            test=test,
            test_balanced=test and balanced_accuracy(class_scores(test.confusion, run.classes)),
            suspects=run.suspects(),
            charts=[_chart(metrics, *curve) for curve in _CURVES] if metrics else [],
            confusion=best and most_confused(best.confusion, len(run.classes), _MOST_CLASSES),
            **network_details,
        )
    except (LookupError, TypeError, ValueError, UndefinedError) as error:
        raise ArchspecError(f"the records of {run.path} are damaged: {error!r}") from error


def _ticks(low: float, high: float, finest: float = 0) -> list[float]:
    """Round numbers, from at or below `low` to at or above `high`."""
    rough = max(((high - low) or abs(high) or 1) / _TICKS, finest)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = floor(low / step) - (low == high > 0)
    return [step * number for number in range(first, max(ceil(high / step), first + 1) + 1)]


def _chart(metrics: list[dict[str, Any]], title: str, form: str, keys: dict[str, str]) -> Chart:
    series = {
        name: [(row["epoch"], row[key]) for row in metrics if _is_number(row.get(key))]
        for name, key in keys.items()
    }
    values = [value for points in series.values() for _, value in points] or [0]
    first, last = metrics[0]["epoch"], metrics[-1]["epoch"]
    up = _ticks(min(values), max(values))

    def x(epoch: float) -> float:
        return (epoch - first) / (last - first) if last > first else 0.5

    def y(value: float) -> float:
        return (value - up[0]) / (up[-1] - up[0])

    lines = {
        name: [(x(at), y(value), f"epoch {at}: {form.format(value)}") for at, value in points]
        for name, points in series.items()
    }
    across = [(x(at), f"{at:.0f}") for at in _ticks(first, last, finest=1) if first <= at <= last]
    return Chart(title, lines, across, [(y(v), form.format(v).replace(".0%", "%")) for v in up])


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and isfinite(value)
