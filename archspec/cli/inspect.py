from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from archspec.analysis.memory import Training
from archspec.cli.options import outputs_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.cli.report_options import format_options, memory_options, time_options
from archspec.diagnostics import SpecError, printable
from archspec.network import Network, check
from archspec.report.inspection import Inspection
from archspec.report.records import full_record, stage_records
from archspec.report.stages import markdown_report, terminal_report
from archspec.report.tables import csv_table
from archspec.report.terminal import (
    bold,
)
from archspec.spec import Spec, read_spec

if TYPE_CHECKING:
    from archspec.report.comparison import Comparison
    from archspec.runs import RunFolder

_FILE = click.Path(dir_okay=False, path_type=Path)
_MOST_CHANGES = 8


@click.command("inspect")
@click.argument("source", metavar="SPEC_OR_RUN")
@click.argument("path", required=False)
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Show N levels of names.")
@click.option("--svg", type=_FILE, metavar="FILE", help="Write a diagram.")
@click.option("--html", type=_FILE, metavar="FILE", help="Write a page that works offline.")
@spec_options
@outputs_option
@time_options
@memory_options
@format_options
def command(
    source: str,
    path: str | None,
    depth: int | None,
    svg: Path | None,
    html: Path | None,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    outputs: list[str] | None,
    time: bool,
    time_batch_size: int,
    device: str | None,
    as_json: bool,
    as_csv: bool,
    as_markdown: bool,
    **training: Any,
) -> None:
    """Show shapes and costs, the sizes that fit, and training memory.

    PATH opens one block, such as `layer2.0`. With --set or --input, the report also says what
    they changed.
    """
    run = _run_at(source)
    spec = run.network().spec if run else read_spec(source)
    network = check(spec.override(params, input, outputs))
    given = {key: value for key, value in training.items() if value is not None}
    inspection = Inspection(network, path, depth, _training(run)._replace(**given))
    if time:
        from archspec.experiments.timing import Timer

        parts = [inspection.top, *(row.part for row in inspection.rows)]
        nodes = [node for part in parts for node in part.nodes]
        inspection.timings = Timer(device or "auto", time_batch_size).stages(network, nodes)
    if svg or html:
        is_as_trained = not (params or input or outputs)  # or else the run's scores are not its
        _write_files(inspection, run if is_as_trained else None, svg, html)
    comparison = _effect(spec, outputs, network) if params or input else None

    if as_json:
        extra = {"override": comparison.record()} if comparison else {}
        return print_json(full_record(inspection) | extra)
    print_diagnostics(network.warnings)
    if as_csv:
        return echo(csv_table(stage_records(inspection)))
    echo(markdown_report(inspection) if as_markdown else terminal_report(inspection))
    if comparison:
        changes = comparison.markdown() if as_markdown else comparison.text(_MOST_CHANGES)
        echo(f"\n{bold('The override changed:')}\n{chr(10) * as_markdown}{changes}")
    return None


def _effect(spec: Spec, outputs: list[str] | None, network: Network) -> "Comparison | None":
    from archspec.report.comparison import Comparison

    try:
        return Comparison(check(spec.override(outputs=outputs), fixes=False), network)
    except SpecError:  # the override is what makes the spec whole
        return None


def _run_at(source: str) -> "RunFolder | None":
    if not Path(source).expanduser().is_dir():
        return None
    from archspec.runs import RunFolder, is_run  # a spec does not pay for this import

    return RunFolder.open(source) if is_run(source) else None


def _training(run: "RunFolder | None") -> Training:
    if run is None:
        return Training()
    from archspec.report.run_page import training_of

    return training_of(run)


def _write_files(
    inspection: Inspection, run: "RunFolder | None", svg: Path | None, html: Path | None
) -> None:
    from archspec.report.files import save

    if svg:
        from archspec.report.diagram import diagram

        save(svg, diagram(inspection), ".svg")
        echo(printable(f"Wrote {svg}"), err=True)
    if html:
        from archspec.report.page import network_page
        from archspec.report.run_page import run_page

        save(html, run_page(run, inspection) if run else network_page(inspection), ".html", ".htm")
        echo(printable(f"Wrote {html}"), err=True)
