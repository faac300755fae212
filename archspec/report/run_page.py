"""The page of a training run: its scores, curves and worst cases, then its network."""

from contextlib import suppress
from math import ceil
from pathlib import Path

from jinja2 import UndefinedError

from archspec.analysis.memory import Training
from archspec.diagnostics import ArchspecError
from archspec.report.charts import line_chart, scatter_chart
from archspec.report.files import save
from archspec.report.inspection import Inspection
from archspec.report.page import details, render
from archspec.report.scores import breakdown
from archspec.runs import RunFolder
from archspec.runs.confusion import confused_pairs, most_confused
from archspec.runs.curves import Curves, curves_of
from archspec.runs.files import PAGE, SUSPECTS

_MOST_IN_A_MATRIX = 12  # classes
_MOST_PAIRS = 15


def write_run_page(folder: str | Path) -> Path:
    run = RunFolder.open(folder)
    inspection = Inspection(run.network(), training=training_of(run))
    save(run.path / PAGE, run_page(run, inspection), ".html")
    return run.path / PAGE


def training_of(run: RunFolder) -> Training:
    """The settings that decided how much memory one of its processes took."""
    recipe = run.recipe()
    machine = run.manifest.hardware
    default = Training()
    processes = machine.processes if machine else 1
    return Training(
        batch_size=ceil((recipe.batch_size or default.batch_size) / processes),
        precision=machine.precision if machine else default.precision,
        optimizer=recipe.optimizer or default.optimizer,
    )


def run_page(run: RunFolder, inspection: Inspection) -> str:
    epochs, best = run.metrics(), run.validation()
    curves = curves_of(epochs, run.manifest.task) if epochs else []
    counts = best.confusion if best else []
    has_matrix = counts and len(run.classes) <= _MOST_IN_A_MATRIX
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
            recipe=run.recipe().model_dump(exclude_none=True),
            epochs=epochs,
            best=best,
            test=run.test(),
            breakdown=breakdown(best.summary() if best else {}),
            suspects=run.suspects() if run.read(SUSPECTS) is not None else None,
            charts=list(map(line_chart, curves)),
            curve_table=_columns(curves),
            scatters=list(map(scatter_chart, run.classes, best.points)) if best else [],
            confusion=has_matrix and most_confused(counts, len(run.classes), _MOST_IN_A_MATRIX),
            pairs=[] if has_matrix else confused_pairs(counts)[:_MOST_PAIRS],
            **network_details,
        )
    except (LookupError, TypeError, ValueError, UndefinedError) as error:
        raise ArchspecError(f"the records of {run.path} are damaged: {error!r}") from error


def _columns(curves: list[Curves]) -> dict[str, dict[int, str]]:
    """The values of each line, by its heading and then by epoch."""
    columns = {}
    for metric, lines in curves:
        for name, points in lines.items():
            if points:
                heading = f"{metric.title}, {name}" if len(lines) > 1 else metric.title
                columns[heading] = {epoch: metric.with_unit(value) for epoch, value in points}
    return columns
