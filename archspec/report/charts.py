"""Charts as coordinates in a unit square, which a template draws."""

from math import ceil, floor, log10
from typing import NamedTuple

from archspec.report.wording import compact
from archspec.runs.curves import Curves

_TICKS = 5


class Chart(NamedTuple):
    """Coordinates run from 0 to 1, from the left and from the bottom."""

    title: str
    lines: dict[str, list[tuple[float, float, str]]]  # each point with its tooltip
    across: list[tuple[float, str]]  # the ticks of the x axis, each with its label
    up: list[tuple[float, str]]  # the ticks of the y axis
    axis: str = "epoch"  # the title of the x axis; points are joined only if it is "epoch"


def line_chart(curves: Curves) -> Chart:
    metric = curves.metric
    points = [point for line in curves.lines.values() for point in line] or [(1, 0)]
    epochs, values = zip(*points, strict=True)
    first, last = min(epochs), max(epochs)
    up = _ticks(min(values), max(values))

    def x(epoch: float) -> float:
        return (epoch - first) / (last - first) if last > first else 0.5

    lines = {
        name: [(x(at), _coordinate(v, up), f"epoch {at}: {metric.with_unit(v)}") for at, v in line]
        for name, line in curves.lines.items()
    }
    across = [(x(at), f"{at:.0f}") for at in _ticks(first, last, finest=1) if first <= at <= last]
    return Chart(metric.title, lines, across, _labelled(up, metric.is_share))


def scatter_chart(name: str, pairs: list[tuple[float, float]]) -> Chart:
    ticks = _ticks(min(map(min, pairs)), max(map(max, pairs)))
    points = [
        (_coordinate(true, ticks), _coordinate(guess, ticks), f"{true:,.6g} taken for {guess:,.6g}")
        for true, guess in pairs
    ]
    labels = _labelled(ticks, is_share=False)
    return Chart(name, {"predicted": points}, labels, labels, axis="true")


def _ticks(low: float, high: float, finest: float = 0) -> list[float]:
    """Round numbers, from at or below `low` to at or above `high`."""
    extent = (high - low) or abs(high) or 1  # never zero, even for a constant line
    rough = max(extent / _TICKS, finest)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = floor(low / step)
    if low == high and high > 0:
        first -= 1  # keeps a constant line off the bottom edge
    last = max(ceil(high / step), first + 1)
    return [step * number for number in range(first, last + 1)]


def _coordinate(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])


def _labelled(ticks: list[float], is_share: bool) -> list[tuple[float, str]]:
    def label(value: float) -> str:
        if is_share:
            return f"{100 * value:.4g}%"
        return compact(value) if abs(value) >= 1e5 else f"{value:.5g}"

    return [(_coordinate(tick, ticks), label(tick)) for tick in ticks]
