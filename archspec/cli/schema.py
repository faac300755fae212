import click

from archspec.cli.options import plugin_option
from archspec.cli.output import print_json
from archspec.spec.json_schema import json_schema


@click.command("schema")
@plugin_option
@click.option("--json", is_flag=True, hidden=True, expose_value=False)  # it is JSON anyway
def command() -> None:
    """Print the JSON Schema with which editors complete specs."""
    print_json(json_schema())
