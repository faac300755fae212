"""Options that `inspect`, `diff` and `sweep` share."""

import re

import click

from archspec.analysis.memory import OPTIMIZERS, PRECISIONS, Training
from archspec.cli.options import Command, json_option

_DEFAULTS = Training()


def _parse_bytes(text: str) -> int:
    """`16GB` counts in thousands and `16GiB` in 1,024s."""
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?([kmgt])(i?)b?", text.strip().lower())
    if not found:
        raise click.BadParameter(f"{text!r} is not an amount of memory such as 16GB or 512MiB")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix) + 1))


def memory_options(command: Command) -> Command:
    """Passes the fields of `Training`."""
    options = (
        click.option(
            "--batch-size",
            type=click.IntRange(1, 10**12),
            metavar="N",
            default=_DEFAULTS.batch_size,
            help=f"For the training memory. By default {_DEFAULTS.batch_size}.",
        ),
        click.option(
            "--precision",
            type=click.Choice(list(PRECISIONS)),
            default=_DEFAULTS.precision,
            help="bf16 and fp16 mean mixed precision.",
        ),
        click.option(
            "--optimizer",
            type=click.Choice(list(OPTIMIZERS)),
            default=_DEFAULTS.optimizer,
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


def format_options(command: Command) -> Command:
    """Passes `as_json`, `as_csv` and `as_markdown`, of which at most one is set."""

    def alone(context: click.Context, option: click.Parameter, chosen: bool) -> bool:
        if chosen and (context.meta.get("as_json") or context.meta.get("format")):
            raise click.UsageError("Give only one of --json, --csv and --markdown.")
        context.meta["format"] = context.meta.get("format") or chosen
        return chosen

    for flag, name in (("markdown", "Markdown"), ("csv", "CSV")):
        command = click.option(
            f"--{flag}", f"as_{flag}", is_flag=True, callback=alone, help=f"Print {name}."
        )(command)
    return json_option(command)
