"""A run's curves, as the bytes of a PNG."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from archspec.runs.curves import curves_of
from archspec.runs.records import Epoch
from archspec.runs.tasks import TaskRecord
from archspec.tasks.pictures import png


def curves(epochs: list[Epoch], task: TaskRecord) -> bytes:
    """Of the loss and, if there is one, the main metric."""
    shown = curves_of(epochs, task)[: min(2, len(task.metrics))]
    figure = Figure((4.5 * len(shown), 3.5))
    figure.subplots_adjust(0.18 / len(shown), 0.14, 0.98, 0.9, wspace=0.25)
    row = figure.subplots(1, len(shown), squeeze=False)[0]
    for axes, (metric, lines) in zip(row, shown, strict=True):
        for number, (name, points) in enumerate(lines.items()):
            if points:
                axes.plot(*zip(*points, strict=True), ".-", label=name, color=f"C{number}")
        axes.set_title(metric.title, parse_math=False)
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if metric.is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    return png(figure)
