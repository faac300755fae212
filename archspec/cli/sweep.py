import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from archspec.analysis.grid import Costs, Grid
from archspec.analysis.memory import Training
from archspec.cli.options import parse_shape, plugin_option
from archspec.cli.output import echo, print_json
from archspec.cli.report_options import format_options, memory_options
from archspec.ops import Shape
from archspec.report.sweep import flat_record, point_record, sweep_markdown, sweep_text
from archspec.report.tables import csv_table
from archspec.spec import read_spec
from archspec.syntax import parse_yaml

_RANGE = re.compile(r"(-?[0-9]{1,18})\.\.(-?[0-9]{1,18})(?::([0-9]{1,18}))?")


def _values(text: str, name: str) -> Sequence[Any]:
    """`1,2,4`, `[2,2],[3,3]`, `1..8` or `32..256:32`."""
    if found := _RANGE.fullmatch(text.strip()):
        first, last, step = (int(number or 1) for number in found.groups())
        values: Sequence[Any] = range(first, last + 1, step) if step else ()
    else:
        values = parse_yaml(f"[{text}]", name).items()
    if not values:
        raise click.BadParameter(f"{text!r} has no values; write 1,2,4 or 1..8 or 32..256:32")
    return values


def _grid(settings: tuple[str, ...]) -> dict[str, Sequence[Any]]:
    grid: dict[str, Sequence[Any]] = {}
    for name, equals, text in (setting.partition("=") for setting in settings):
        if not (equals and (name := name.strip())):
            raise click.BadParameter(f"{name + equals + text!r} is not of the form NAME=A,B,C")
        if name in grid:
            raise click.BadParameter(f"{name!r} is given twice; list its values as {name}=A,B,C")
        grid[name] = _values(text, f"--set {name}")
    return grid


def _sizes(text: str | None) -> Sequence[int]:
    if text is None:
        return ()
    return _values(text, "--size") if _RANGE.fullmatch(text.strip()) else parse_shape(text)


@click.command("sweep")
@click.argument("source", metavar="SPEC")
@click.option(
    "--set",
    "params",
    multiple=True,
    metavar="NAME=A,B,C",
    callback=lambda _context, _option, settings: _grid(settings),
    help="Values of a parameter: a list, or a range such as 1..8 or 32..256:32. May be repeated.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="C,H,W",
    callback=lambda _context, _option, texts: [parse_shape(text) for text in texts],
    help="A shape of one sample. May be repeated.",
)
@click.option(
    "--size",
    "sizes",
    metavar="A,B,C",
    callback=lambda _context, _option, text: _sizes(text),
    help="Sizes for every axis after the channels: a list or a range.",
)
@plugin_option
@memory_options
@format_options
def command(
    source: str,
    params: dict[str, Sequence[Any]],
    inputs: list[Shape],
    sizes: Sequence[int],
    as_json: bool,
    as_csv: bool,
    as_markdown: bool,
    **settings: Any,
) -> None:
    """Tabulate costs for every combination of values and inputs.

    A point that does not fit is listed with its reason. Exits with 1 if none fits.

    \b
    archspec sweep resnet --set block=basic,bottleneck --size 128..256:64
    """
    if not (params or inputs or sizes):
        raise click.UsageError("Give something to sweep: --set NAME=A,B,C, --size or --input.")
    spec, training = read_spec(source), Training(**settings)
    grid = Grid(params, inputs, sizes)
    quiet = grid.count < 50 or not sys.stderr.isatty()
    found = grid.points(spec, training)
    with click.progressbar(found, grid.count, file=sys.stderr, hidden=quiet) as progress:
        points = list(progress)

    if as_json:
        print_json({"name": spec.name, "points": list(map(point_record, points))})
    elif as_csv:
        echo(csv_table(list(map(flat_record, points))))
    else:
        echo((sweep_markdown if as_markdown else sweep_text)(points, training))
    raise SystemExit(0 if any(isinstance(point.result, Costs) for point in points) else 1)
