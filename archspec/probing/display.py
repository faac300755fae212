"""A probe as a table with bars, and as a plot."""

import math
import textwrap
from itertools import groupby
from pathlib import Path

from archspec.diagnostics import Span, printable
from archspec.probing.measure import Stage
from archspec.probing.verdict import Probe

_BAR = 24  # columns of the longest bar
_FEWEST_DECADES = 4  # that the bars span, so that a flat profile looks flat
_SHORTEST_FOLD = 4  # stages in a row
_MOST_TICKS = 30


def probe_table(probe: Probe) -> str:
    sizes = [
        math.log10(s.gradient) for s in probe.stages if s.gradient and math.isfinite(s.gradient)
    ]
    low = min(sizes, default=0.0)
    decades = max(max(sizes, default=0.0) - low, _FEWEST_DECADES)
    shown = _folded(probe.stages)
    width = max(len(stage.path) for stage in shown if stage) + 4

    def row(stage: Stage | None) -> str:
        if stage is None:
            return "  …"
        activation = "" if stage.activation is None else f"{stage.activation:.3g}"
        text = f"{stage.path:<{width}}{activation:>12}"
        if stage.gradient is None:
            return text
        length = 0
        if stage.gradient and math.isfinite(stage.gradient):
            length = 1 + round((_BAR - 1) * (math.log10(stage.gradient) - low) / decades)
        return f"{text}{stage.gradient:>12.3g}  {'█' * length}".rstrip()

    lines = [f"{'stage':<{width}}{'activation':>12}{'gradient':>12}  (log scale)", *map(row, shown)]
    title = printable(f"{probe.network.name} at initialisation, loss {probe.loss:.3g}")
    return "\n\n".join([title, "\n".join(lines), textwrap.fill(probe.verdict, 80)])


def _folded(stages: list[Stage]) -> list[Stage | None]:
    """Keep only the ends of a long run of one block. None marks the gap."""
    shown: list[Stage | None] = []
    for _, group in groupby(stages, key=lambda stage: stage.node.span):
        run = list(group)
        shown += run if len(run) < _SHORTEST_FOLD else [run[0], None, run[-1]]
    return shown


def write_plot(probe: Probe, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    figure.suptitle(printable(f"{probe.network.name} at initialisation"), parse_math=False)
    for axes, label, field in (
        (top, "activation (RMS)", "activation"),
        (bottom, "weight gradient (norm)", "gradient"),
    ):
        points = [(k, getattr(stage, field)) for k, stage in enumerate(probe.stages)]
        points = [(k, size) for k, size in points if size and math.isfinite(size)]
        axes.plot([k for k, _ in points], [size for _, size in points], marker="o", markersize=3)
        axes.set(ylabel=label, yscale="log" if points else "linear")
        axes.grid(alpha=0.3)
    starts: dict[Span, int] = {}  # the first stage of each written step
    for k, stage in enumerate(probe.stages):
        starts.setdefault(stage.node.span, k)
    ticks = list(starts.values())[:: len(starts) // _MOST_TICKS + 1]
    bottom.set_xticks(ticks, [probe.stages[k].path for k in ticks], rotation=60, ha="right")
    figure.savefig(file, dpi=130)
