import json
from importlib.resources import files
from pathlib import Path

import click

from archspec.cli.output import echo
from archspec.diagnostics import ArchspecError, printable
from archspec.saving import save_text
from archspec.spec.json_schema import json_schema

_SCHEMA = "archspec.schema.json"


@click.command("new")
@click.argument("file", required=False, type=click.Path(path_type=Path, dir_okay=False))
def command(file: Path | None) -> None:
    """Write a starter spec.

    Beside FILE goes the schema that it points editors to. Without FILE, the spec is printed.
    """
    starter = files("archspec.spec").joinpath("starter.yaml").read_text(encoding="utf-8")
    text = f"# yaml-language-server: $schema={_SCHEMA}\n{starter}"
    if file is None:
        echo(text.rstrip())
        echo(f"For completion in an editor, also run `archspec schema > {_SCHEMA}`.", err=True)
        return
    file = file if file.suffix else file.with_suffix(".yaml")
    if file.exists():
        raise ArchspecError(f"{file} already exists", help="choose another name")
    save_text(file, text)
    save_text(file.with_name(_SCHEMA), json.dumps(json_schema()))
    echo(printable(f"Wrote {file} and {_SCHEMA}. Next: archspec inspect {file}"))
