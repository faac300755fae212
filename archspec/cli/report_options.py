"""Options that `inspect`, `diff`, `sweep` and `compare` share."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from archspec.analysis.memory import OPTIMIZERS, PRECISIONS, Training
from archspec.cli.options import json_option
from archspec.cli.output import echo, print_json

if TYPE_CHECKING:
    from archspec.report.results import Results
    from archspec.report.sweep import CostTable

_DEFAULTS = Training()


def _parse_bytes(text: str) -> int:
    """`16GB` counts in thousands and `16GiB` in 1,024s."""
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?([kmgt])(i?)b?", text.strip().lower())
    if not found:
        raise click.BadParameter(f"{text!r} is not an amount of memory such as 16GB or 512MiB")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix) + 1))


def memory_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes the fields of `Training`, each None unless it is given."""
    options = (
        click.option(
            "--batch-size",
            type=click.IntRange(1, 10**12),
            metavar="N",
            help=f"For the training memory. By default {_DEFAULTS.batch_size}.",
        ),
        click.option(
            "--precision",
            type=click.Choice(list(PRECISIONS)),
            help="bf16 and fp16 mean mixed precision.",
        ),
        click.option(
            "--optimizer",
            type=click.Choice(list(OPTIMIZERS)),
            help="sgd and rmsprop have momentum.",
        ),
        click.option(
            "--memory",
            "budget",
            metavar="SIZE",
            callback=lambda _context, _option, text: None if text is None else _parse_bytes(text),
            help="Find the largest batch that fits in this much, such as 16GB.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def time_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `time`, `time_batch_size` and `device`."""
    options = (
        click.option("--time", is_flag=True, help="Measure the time of a forward pass."),
        click.option(
            "--time-batch-size",
            type=click.IntRange(1, 10**6),
            metavar="N",
            default=1,
            help="The samples in that pass. By default 1.",
        ),
        click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _only_format(context: click.Context, _option: click.Parameter, chosen: bool) -> bool:
    if chosen and (context.meta.get("as_json") or context.meta.get("format")):
        raise click.UsageError("Give only one of --json, --csv, --markdown and --latex.")
    context.meta["format"] = context.meta.get("format") or chosen
    return chosen


def format_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `as_json`, `as_csv` and `as_markdown`, of which at most one is set."""
    for flag, name in (("markdown", "Markdown"), ("csv", "CSV")):
        command = click.option(
            f"--{flag}", f"as_{flag}", is_flag=True, callback=_only_format, help=f"Print {name}."
        )(command)
    return json_option(command)


latex_option = click.option(
    "--latex", "as_latex", is_flag=True, callback=_only_format, help="Print a LaTeX table."
)
sort_option = click.option(
    "--sort", metavar="COLUMN", help="Order the rows, as by `macs`; `-macs` reverses that."
)


def print_table(
    table: "CostTable | Results", as_json: bool, as_csv: bool, as_markdown: bool, as_latex: bool
) -> None:
    if as_json:
        print_json(table.as_dict())
    elif as_csv:
        echo(table.csv())
    elif as_latex:
        echo(table.latex())
    else:
        echo(table.markdown() if as_markdown else str(table))
