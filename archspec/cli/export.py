from pathlib import Path
from typing import Any

import click

from archspec.cli.options import spec_options
from archspec.codegen import generate
from archspec.network import load


@click.command("export")
@click.argument("spec")
@click.option("--out", required=True, type=click.Path(path_type=Path, dir_okay=False))
@spec_options
def command(spec: str, out: Path, params: dict[str, Any], input: tuple[int, ...] | None) -> None:
    """Write a network as standalone PyTorch source."""
    out.write_text(generate(load(spec, params, input)).source, encoding="utf-8")
