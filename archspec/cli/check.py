from typing import Any

import click

from archspec.cli.options import json_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.diagnostics import Diagnostic, SpecError, plural, printable
from archspec.network import Network, load
from archspec.ops import show


@click.command("check")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@spec_options
@json_option
def command(
    specs: tuple[str, ...], params: dict[str, Any], input: tuple[int, ...] | None, as_json: bool
) -> None:
    """Validate specs and infer their shapes.

    Exits with 1 if any has an error. Warnings do not count.
    """
    results: list[dict[str, Any]] = []
    everything: list[Diagnostic] = []
    for spec in specs:
        try:
            network = load(spec, params, input)
            found, verdict = list(network.warnings), f"ok, {_figures(network)}"
            results.append({"spec": spec, "ok": True, "waived_expectations": network.waived})
        except SpecError as error:
            found, verdict = error.diagnostics, plural(len(error.diagnostics), "error")
            results.append({"spec": spec, "ok": False})
        everything += found
        if not as_json:
            print_diagnostics(found)
            echo(printable(f"{spec}: {verdict}"), err=not results[-1]["ok"])
    ok = all(result["ok"] for result in results)
    if as_json:
        print_json({"ok": ok, "diagnostics": [d.as_dict() for d in everything], "specs": results})
    raise SystemExit(0 if ok else 1)


def _figures(network: Network) -> str:
    shapes = f"{show(network.input)} → {show(network.output)}"
    figures = f"{shapes}, {network.parameters:,} parameters, {network.macs:,} MACs"
    return f"{figures} ({network.waiver})" if network.waiver else figures
