from typing import Any

import click

from archspec.cli.options import spec_options
from archspec.cli.output import echo, print_json
from archspec.cli.report_options import format_options
from archspec.diagnostics import printable
from archspec.network import check
from archspec.report.comparison import Comparison
from archspec.report.tables import csv_table
from archspec.report.terminal import (
    bold,
)
from archspec.runs import RunFolder, is_run
from archspec.spec import Spec, read_spec


@click.command("diff")
@click.argument("a")
@click.argument("b", required=False)
@spec_options
@format_options
def command(
    a: str,
    b: str | None,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    as_json: bool,
    as_csv: bool,
    as_markdown: bool,
) -> None:
    """Show what changes from A to B in structure, shapes and cost.

    Each is a spec or a run. Of two runs, it shows the recipes and the results too. --set and
    --input apply to both. Without B, or with A twice, they make the difference:
    `diff resnet18 --set classes=10`.
    """
    if b is None and not (params or input):
        raise click.UsageError("Give B, or --set or --input to compare A with itself.")
    old = _read(a)
    if b is None or b == a:
        new = old.override(params, input)
    else:
        new = _read(b)
        old, new = _overridden(old, new, params, input), _overridden(new, old, params, input)
    comparison = Comparison(check(old), check(new))
    runs = None
    if b and is_run(a) and is_run(b) and not (params or input):
        from archspec.report.run_changes import RunChanges  # two specs do not pay for NumPy

        runs = RunChanges(RunFolder.open(a), RunFolder.open(b))
    if as_json:
        print_json(comparison.record() | (runs.record() if runs else {}))
    elif as_csv:
        echo(csv_table(comparison.records()))
    elif as_markdown:
        echo(comparison.markdown() + (f"\n\n{runs.markdown()}" if runs else ""))
    else:
        echo(f"{bold(printable(f'{a} → {b or a}'))}\n\n{comparison.text()}")
        if runs:
            echo(f"\n{runs.text()}")


def _read(source: str) -> Spec:
    return RunFolder.open(source).network().spec if is_run(source) else read_spec(source)


def _overridden(
    spec: Spec, other: Spec, params: dict[str, Any], input: tuple[int, ...] | None
) -> Spec:
    """A parameter that only the other spec has is for that one alone."""
    own = {k: v for k, v in params.items() if k in spec.params or k not in other.params}
    return spec.override(own, input)
