"""The plots of `compare`, alone or on a page: learning curves, and the metric against the cost."""

import base64
import io
import warnings
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from archspec.diagnostics import ArchspecError
from archspec.report.files import save
from archspec.report.page import template
from archspec.report.wording import compact, shorten
from archspec.runs.results import Result
from archspec.saving import replacing

if TYPE_CHECKING:
    from archspec.report.results import Results

SUFFIXES = (".png", ".svg", ".pdf")
_MARKERS = "osD^v"
_COLOURS = 10  # in matplotlib's cycle; each further round takes the next marker
_MOST_LABELS = 20
_LONGEST_LABEL = 48
_PANEL_WIDTH, _PANEL_HEIGHT, _LEGEND_ROW_HEIGHT = 4.6, 3.6, 0.22  # inches
_PANEL_CHARACTERS = 50  # of the legend, that fit under one panel
_HANDLE_CHARACTERS = 8  # the room that a legend's entry takes besides its text
_COSTS = {"macs": "MACs", "parameters": "Parameters", "latency_ms": "Latency (ms)"}


def save_figure(results: "Results", file: Path) -> None:
    if (suffix := file.suffix.lower()) not in SUFFIXES:
        raise ArchspecError(f"{file} must end in .png, .svg or .pdf")
    cost = "latency_ms" if "latency_ms" in _known_costs(results) else "macs"
    content = _encode(_figure(results, [f"val_{results.metric.name}", cost]), suffix[1:])
    with replacing(file.expanduser()) as draft:
        draft.write_bytes(content)


def save_page(results: "Results", file: Path) -> None:
    sections = {
        "Curves": list(dict.fromkeys([f"val_{results.metric.name}", "val_loss", "train_loss"])),
        f"{results.metric.title} against cost": _known_costs(results),
    }
    images = {
        title: base64.b64encode(_encode(_figure(results, panels), "svg")).decode()
        for title, panels in sections.items()
        if results.runs
    }
    page = template("results.html").render(results=results, images=images)
    save(file.expanduser(), page, ".html", ".htm")


def _known_costs(results: "Results") -> list[str]:
    return [cost for cost in _COSTS if all(row.costs[cost] is not None for row in results.rows)]


def _figure(results: "Results", panels: list[str]) -> Figure:
    """Each panel is a key of an epoch's record, or a cost."""
    rows = [row for row in results.rows if row.values]
    if not rows:
        raise ArchspecError("no run has finished, so there is nothing to plot")
    names = [shorten(row.name, _LONGEST_LABEL) for row in rows[:_MOST_LABELS]]
    entry_width = max(map(len, names)) + _HANDLE_CHARACTERS
    columns = max(1, min(len(names), _PANEL_CHARACTERS * len(panels) // entry_width))
    height = _PANEL_HEIGHT + _LEGEND_ROW_HEIGHT * ceil(len(names) / columns)
    figure = Figure((_PANEL_WIDTH * len(panels), height), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw = _draw_cost if panel in _COSTS else _draw_curve
        for number, row in enumerate(rows):
            cycle, colour = divmod(number, _COLOURS)
            style = {"color": f"C{colour}", "marker": _MARKERS[cycle % len(_MARKERS)]}
            draw(axes, row, panel, style)
        axes.grid(alpha=0.3)
    first = figure.axes[0]
    handles: list[Any] = (first.containers or first.lines)[: len(names)]
    legend = figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _draw_curve(axes: Axes, row: Result, key: str, style: dict[str, str]) -> None:
    """The mean over the seeds, in a band from the lowest to the highest."""
    curves = [
        [epoch.model_dump().get(key) for epoch in run.run.metrics()] for run in row.variant.finished
    ]
    length = min(map(len, curves))  # `early_stop` ends some sooner
    is_metric = key == f"val_{row.metric.name}"
    scale = 100 if is_metric and row.metric.is_share else 1
    values = scale * np.array([curve[:length] for curve in curves], float)
    epochs = np.arange(1, length + 1)
    axes.plot(epochs, values.mean(0), markersize=4 if length < 30 else 0, **style)  # type: ignore[arg-type]
    axes.fill_between(epochs, values.min(0), values.max(0), color=style["color"], alpha=0.15, lw=0)
    split = "Validation" if key.startswith("val") else "Training"
    axes.set(title=split, xlabel="Epoch", ylabel=row.metric.heading if is_metric else "Loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_cost(axes: Axes, row: Result, cost: str, style: dict[str, str]) -> None:
    scale = 100 if row.metric.is_share else 1
    mean, std = scale * (row.mean or 0), scale * (row.std or 0)
    axes.errorbar(row.costs[cost], mean, std, capsize=3, **style)  # type: ignore[arg-type]
    axes.set(title="Mean ± standard deviation", xlabel=_COSTS[cost], ylabel=row.metric.heading)
    if cost != "latency_ms":
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: compact(value)))


def _encode(figure: Figure, format: str) -> bytes:
    """Render the figure without a date or random ids, so that the same runs give the same file."""
    file = io.BytesIO()
    dates = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.hashsalt": "archspec"}):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format=format, dpi=130, metadata=dates.get(format))
    return file.getvalue()
