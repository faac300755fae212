"""The page of a training run: its scores, curves and worst cases, then its network."""

from contextlib import suppress
from math import ceil, floor, isfinite, log10
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import UndefinedError

from archspec.diagnostics import ArchspecError
from archspec.report.files import save
from archspec.report.inspection import Inspection
from archspec.report.page import details, render
from archspec.report.scores import breakdown
from archspec.report.wording import compact
from archspec.runs import RunFolder
from archspec.runs.confusion import most_confused
from archspec.runs.files import PAGE, SUSPECTS
from archspec.runs.tasks import LOSS, Metric

_MOST_CLASSES = 24
_TICKS = 5
_RATE = Metric(name="lr", title="Learning rate")


class Chart(NamedTuple):
    """Places run from 0 to 1, from the left and from the bottom."""

    title: str
    lines: dict[str, list[tuple[float, float, str]]]  # each point with its tooltip
    across: list[tuple[float, str]]  # ticks
    up: list[tuple[float, str]]
    axis: str = "epoch"  # what runs across. Only points by epoch are joined


def write_run_page(folder: str | Path) -> Path:
    run = RunFolder.open(folder)
    save(run.path / PAGE, run_page(run, Inspection(run.network())), ".html")
    return run.path / PAGE


def run_page(run: RunFolder, inspection: Inspection) -> str:
    epochs, best = [epoch.model_dump() for epoch in run.metrics()], run.validation()
    network_details = {}
    with suppress(ArchspecError):  # training must not end because its network is too large to draw
        network_details = details(inspection)
    try:
        return render(
            "run.html",
            inspection,
            run=run,
            task=run.manifest.task,
            classes=run.classes,
            epochs=epochs,
            best=best,
            test=run.test(),
            breakdown=breakdown(best.summary() if best else {}),
            suspects=run.suspects() if run.read(SUSPECTS) is not None else None,
            charts=_curves(epochs, run.manifest.task.metrics) if epochs else [],
            scatters=list(map(_scatter, run.classes, best.points)) if best else [],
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


def _curves(epochs: list[dict[str, Any]], metrics: tuple[Metric, ...]) -> list[Chart]:
    """Of the loss, the main metric and the learning rate. A user's own metrics all get one."""
    others = [metric for metric in metrics if metric != LOSS]
    shown = [LOSS, *others[:1], *(each for each in others[1:] if each.higher_is_better is None)]
    charts = [
        _curve(epochs, each, {"training": f"train_{each.name}", "validation": f"val_{each.name}"})
        for each in shown
    ]
    return [*charts, _curve(epochs, _RATE, {"training": "lr"})]


def _curve(epochs: list[dict[str, Any]], metric: Metric, keys: dict[str, str]) -> Chart:
    series = {
        name: [(row["epoch"], row[key]) for row in epochs if _is_number(row.get(key))]
        for name, key in keys.items()
    }
    values = [value for points in series.values() for _, value in points] or [0]
    first, last = epochs[0]["epoch"], epochs[-1]["epoch"]
    up = _ticks(min(values), max(values))

    def x(epoch: float) -> float:
        return (epoch - first) / (last - first) if last > first else 0.5

    lines = {
        name: [(x(at), _place(v, up), f"epoch {at}: {metric.with_unit(v)}") for at, v in points]
        for name, points in series.items()
    }
    across = [(x(at), f"{at:.0f}") for at in _ticks(first, last, finest=1) if first <= at <= last]
    return Chart(metric.title, lines, across, _labelled(up, metric.is_share))


def _scatter(name: str, pairs: list[tuple[float, float]]) -> Chart:
    ticks = _ticks(min(map(min, pairs)), max(map(max, pairs)))
    points = [
        (_place(true, ticks), _place(guess, ticks), f"{true:,.6g} taken for {guess:,.6g}")
        for true, guess in pairs
    ]
    labels = _labelled(ticks, is_share=False)
    return Chart(name, {"predicted": points}, labels, labels, axis="true")


def _place(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])


def _labelled(ticks: list[float], is_share: bool) -> list[tuple[float, str]]:
    def label(value: float) -> str:
        if is_share:
            return f"{100 * value:.4g}%"
        return compact(value) if abs(value) >= 1e5 else f"{value:.5g}"

    return [(_place(tick, ticks), label(tick)) for tick in ticks]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and isfinite(value)
