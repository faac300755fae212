from typing import Any

import click

from archspec.cli.options import json_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.diagnostics import Diagnostic, Fix, SpecError, plural, printable
from archspec.editor import analyze
from archspec.network import Analysis, Network
from archspec.ops import show


@click.command("check")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option(
    "--fix", is_flag=True, help="Apply each checked fix that is the only one for its error."
)
@spec_options
@json_option
def command(
    specs: tuple[str, ...],
    fix: bool,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    as_json: bool,
) -> None:
    """Validate specs and infer their shapes.

    Exits with 1 if any has an error. Warnings do not count.
    """
    if fix and (params or input):
        raise click.UsageError(
            "--fix mends a file as it is written, so it takes no --set or --input"
        )
    results: list[dict[str, Any]] = []
    everything: list[Diagnostic] = []
    for spec in specs:
        made = _fix(spec) if fix else []
        analysis = analyze(path=spec, params=params, input=input)
        results.append({"spec": spec, "ok": analysis.ok})
        if analysis.network:
            results[-1]["waived_expectations"] = analysis.network.waived
        if fix:
            results[-1]["fixed"] = [each.as_dict() for each in made]
        everything += analysis.diagnostics
        if not as_json:
            _report(spec, made, analysis)
    ok = all(result["ok"] for result in results)
    if as_json:
        print_json({"ok": ok, "diagnostics": [d.as_dict() for d in everything], "specs": results})
    raise SystemExit(0 if ok else 1)


def _fix(spec: str) -> list[Fix]:
    from archspec.editor.autofix import fix_file

    try:
        return fix_file(spec)
    except SpecError:  # there is no such file, which the check then reports
        return []


def _report(spec: str, made: list[Fix], analysis: Analysis) -> None:
    for fix in made:
        echo(printable(f"Fixed {fix.file}:{fix.edits[0].start.line}: {fix.title}"), err=True)
    print_diagnostics(analysis.diagnostics)
    if analysis.network:
        echo(printable(f"{spec}: ok, {_figures(analysis.network)}"))
    else:
        echo(printable(f"{spec}: {plural(len(analysis.diagnostics), 'error')}"), err=True)


def _figures(network: Network) -> str:
    shapes = f"{show(network.input)} → {show(network.output)}"
    figures = f"{shapes}, {network.parameters:,} parameters, {network.macs:,} MACs"
    return f"{figures} ({network.waiver})" if network.waiver else figures
