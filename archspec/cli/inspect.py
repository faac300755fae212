from typing import Any

import click

from archspec.cli.options import json_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.network import load
from archspec.report.stages import stage_table, summary


@click.command("inspect")
@click.argument("spec")
@spec_options
@json_option
def command(
    spec: str, params: dict[str, Any], input: tuple[int, ...] | None, as_json: bool
) -> None:
    """Show each stage's shape and cost."""
    network = load(spec, params, input)
    if as_json:
        print_json(summary(network))
    else:
        print_diagnostics(network.warnings)
        echo(stage_table(network))
