"""A run's curves, as the bytes of a PNG."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from archspec.runs.records import Epoch
from archspec.runs.tasks import LOSS, Metric
from archspec.tasks.pictures import png


def curves(epochs: list[Epoch], metrics: tuple[Metric, ...]) -> bytes:
    """Of the loss, and of the first other metric."""
    shown = [LOSS, *(metric for metric in metrics if metric != LOSS)][:2]
    rows = [epoch.model_dump() for epoch in epochs]
    figure = Figure((4.5 * len(shown), 3.5))
    figure.subplots_adjust(0.18 / len(shown), 0.14, 0.98, 0.9, wspace=0.25)
    for axes, metric in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for split, name, colour in (("train", "training", "C0"), ("val", "validation", "C1")):
            key = f"{split}_{metric.name}"
            if points := [(row["epoch"], row[key]) for row in rows if row.get(key) is not None]:
                axes.plot(*zip(*points, strict=True), ".-", label=name, color=colour)
        axes.set_title(metric.title, parse_math=False)
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if metric.is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    return png(figure)
