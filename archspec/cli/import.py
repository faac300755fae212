import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from archspec.cli.options import json_option, parse_settings, parse_shape, plugin_option
from archspec.cli.output import echo, print_json
from archspec.diagnostics import printable


@click.command("import")
@click.argument("source")
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The YAML file to write. Without it, the spec is printed.",
)
@click.option(
    "--input",
    metavar="C,H,W",
    callback=lambda _context, _option, text: None if text is None else parse_shape(text),
    help="The shape of one sample. By default the library's for that model, or else 3,224,224.",
)
@click.option(
    "--arg",
    "arguments",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda _context, _option, settings: parse_settings(settings, "--arg"),
    help="An argument for creating the model, such as num_classes=10. May be repeated.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@plugin_option
@json_option
def command(
    source: str,
    out: Path | None,
    input: tuple[int, ...] | None,
    arguments: dict[str, Any],
    overwrite: bool,
    as_json: bool,
) -> None:
    """Turn a PyTorch model into a spec, and prove them equal.

    SOURCE is torchvision:NAME, timm:NAME, module:callable or file.py:callable. The last two run
    that Python code. The original's state_dict loads into the result.
    """
    from archspec.importer import import_model

    plain = {name: value.plain() for name, value in arguments.items()}
    with redirect_stdout(sys.stderr):  # whatever the model's own code prints is no result
        imported = import_model(source, input, out, plain, overwrite)
    network = imported.network
    if as_json:
        figures = ("name", "input", "output", "parameters", "macs")
        result = {"ok": True, "file": out and str(out), "spec": imported.text}
        proof = {"error": imported.error, "notes": imported.notes}
        print_json(result | {name: getattr(network, name) for name in figures} | proof)
        return
    for note in imported.notes:
        echo(printable(f"note: {note}"), err=True)
    if out:
        lines = len(imported.text.splitlines())
        echo(printable(f"{out}: {lines} lines, {network.parameters:,} parameters"))
    else:
        echo(imported.text.rstrip())
    verdict = "Equal to the original on random weights, in evaluation and in training"
    echo(f"{verdict} (largest error {imported.error:.0e}).", err=not out)
