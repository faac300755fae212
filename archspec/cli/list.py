import shutil
import textwrap

import click

from archspec.cli.options import json_option, plugin_option
from archspec.cli.output import echo, print_json
from archspec.diagnostics import printable
from archspec.ops import OPS
from archspec.spec import read_spec, shipped_specs
from archspec.spec.installed import load_installed_ops
from archspec.spec.steps import CONTAINERS


@click.command("list")
@plugin_option
@json_option
def command(as_json: bool) -> None:
    """List the shipped specs, and the ops with their arguments."""
    load_installed_ops()
    specs = {name: read_spec(path).description for name, path in shipped_specs().items()}
    containers = {name: signature.arguments for name, signature in CONTAINERS.items()}
    ops = {name: tuple(op.model_fields) for name, op in sorted(OPS.items())}
    if as_json:
        print_json(
            {
                "specs": [{"name": name, "description": text} for name, text in specs.items()],
                "containers": [{"name": name, "arguments": a} for name, a in containers.items()],
                "ops": [{"name": name, "arguments": a} for name, a in ops.items()],
            }
        )
        return
    sections = [_section("Shipped specs", specs)]
    for title, table in (("Containers", containers), ("Ops", ops)):
        sections.append(_section(title, {name: ", ".join(a) for name, a in table.items()}))
    echo("\n\n".join(sections))


def _section(title: str, rows: dict[str, str]) -> str:
    indent = max(map(len, rows)) + 4
    width = max(shutil.get_terminal_size((100, 0)).columns - indent, 30)
    lines = [click.style(title, bold=True)]
    for name, text in rows.items():
        wrapped = f"\n{' ' * indent}".join(textwrap.wrap(printable(text), width))
        lines.append(f"  {name:<{indent - 2}}{wrapped}".rstrip())
    return "\n".join(lines)
