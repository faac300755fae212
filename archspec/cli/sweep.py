"""`archspec sweep`."""

import re
from collections.abc import Sequence
from typing import Any

import click

from archspec.cli.options import data_options, parse_shape, plugin_option, weights_option
from archspec.cli.report_options import (
    format_options,
    latex_option,
    memory_options,
    print_table,
    sort_option,
    time_options,
)
from archspec.cli.signals import exit_status_from_signals
from archspec.experiments.sweeping import sweep
from archspec.report.sweep import CostTable
from archspec.spec.model import as_value
from archspec.syntax import parse_yaml

_COUNT = click.IntRange(min=1)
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


def _patches(texts: tuple[str, ...]) -> list[tuple[str, Any]]:
    """Each with its name, which may be empty. A patch is YAML, or else the path of a file."""
    found = []
    for text in texts:
        named = re.fullmatch(r"([\w.+-]+)=(.+)", text, re.S)
        name, patch = (named[1], named[2]) if named else ("", text)
        is_yaml = patch.lstrip().startswith(("{", "[")) or ": " in patch
        found.append((name, parse_yaml(patch, "--patch") if is_yaml else patch))
    return found


@click.command("sweep")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option(
    "--set",
    "params",
    multiple=True,
    metavar="NAME=A,B,C",
    callback=lambda _context, _option, settings: _grid(settings),
    help="Values of a parameter, a step's argument or a key of the recipe: a list, or a range "
    "such as 1..8 or 32..256:32. May be repeated.",
)
@click.option(
    "--patch",
    "patches",
    multiple=True,
    metavar="[NAME=]PATCH",
    callback=lambda _context, _option, texts: _patches(texts),
    help="A variant to hold against the spec itself, as YAML or as a file. May be repeated.",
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
@click.option("--where", multiple=True, metavar="CONDITION", help='A budget, such as "macs < 5e6".')
@sort_option
@click.option("--trials", type=_COUNT, metavar="N", help="Draw N of the points that fit.")
@time_options
@click.option("--data", metavar="DATA", help="Train each point on this.")
@data_options
@click.option("--out", metavar="FOLDER", help="For the runs. Give it again to continue or add.")
@click.option("--seeds", type=_COUNT, metavar="N", help="Runs for each point. By default 1.")
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="The first seed, and that of --trials."
)
@click.option("--recipe", metavar="FILE", help="A YAML file of settings. Options win over it.")
@weights_option
@click.option("--freeze", metavar="LAYER", multiple=True, help="As for train.")
@click.option("--epochs", type=_COUNT, metavar="N", help="Passes over the data.")
@click.option("--max-steps", type=_COUNT, metavar="N", help="End each run after N steps.")
@click.option("--lr", metavar="RATE[,RATE...]", help="The peak learning rate, or several.")
@click.option("--workers", type=click.IntRange(min=0), metavar="N", help="As for train.")
@plugin_option
@memory_options
@latex_option
@format_options
def command(
    specs: tuple[str, ...],
    params: dict[str, Sequence[Any]],
    lr: str | None,
    freeze: tuple[str, ...],
    budget: int | None,
    **options: Any,
) -> None:
    """Tabulate the costs of every combination of specs, patches, values and inputs.

    With --data, train each of them with one recipe, and compare the results. A point that does not
    fit, or fails, is listed with its reason. Exits with 1 if no point is left.

    \b
    archspec sweep resnet --set block=basic,bottleneck --size 128..256:64
    archspec sweep net.yaml --set scale=0.1,1 --data cifar10 --seeds 3 --out scales
    """
    axes = ("patches", "inputs", "sizes", "data", "time")
    if not (params or len(specs) > 1 or any(options[name] for name in axes)):
        raise click.UsageError(
            "Give something to sweep: several specs, --set NAME=A,B,C, --patch, --size or --input."
        )
    if lr is not None and len(rates := _values(lr, "--lr")) > 1:
        params["recipe.lr"] = rates
    elif lr is not None:
        options["lr"] = as_value(rates[0], "--lr").plain()
    formats = {key: options.pop(key) for key in list(options) if key.startswith("as_")}
    if options["data"]:
        from archspec.runtime.device import keep_freed_memory

        keep_freed_memory()
    with exit_status_from_signals():
        table = sweep(specs, params, memory=budget, freeze=freeze or None, **options)
    print_table(table, **formats)
    if isinstance(table, CostTable):
        raise SystemExit(0 if any(point.costs for point in table.rows) else 1)
    has_failed = all(row.variant.failures and not row.values for row in table.rows)
    raise SystemExit(1 if has_failed else 0)
