"""How a network and a run show themselves in a notebook."""

from contextlib import suppress

from markupsafe import Markup

from archspec.diagnostics import ArchspecError
from archspec.network import Network
from archspec.ops import show
from archspec.report.charts import line_chart
from archspec.report.diagram import diagram
from archspec.report.inspection import Inspection
from archspec.report.page import template
from archspec.report.scores import scores_text
from archspec.report.stages import figures, header
from archspec.runs import RunFolder
from archspec.runs.curves import curves_of


def network_html(network: Network) -> str:
    """The stage table and, unless it is too large to draw, the diagram."""
    inspection = Inspection(network)
    svg = None
    with suppress(ArchspecError):
        svg = Markup(diagram(inspection))  # ElementTree has escaped it
    shapes = f"{show(network.input)} → {show(network.output)}"
    return template("notebook.html").render(
        title=network.name,
        summary=f"{shapes}, {network.parameters:,} parameters, {network.macs:,} MACs",
        header=header(inspection),
        rows=[(row, figures(row, inspection)) for row in inspection.rows],
        svg=svg,
        charts=[],
    )


def run_html(run: RunFolder) -> str:
    task = run.manifest.task
    epochs = run.metrics()
    best = run.validation()
    summary = f"{run.manifest.status}."
    if best:
        summary += f" Epoch {best.epoch}: {scores_text(task, best.summary(), 'validation')}"
    charts = list(map(line_chart, curves_of(epochs, task))) if epochs else []
    return template("notebook.html").render(
        title=run.path.resolve().name, summary=summary, rows=[], svg=None, charts=charts
    )
