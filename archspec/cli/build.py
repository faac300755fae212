from typing import Any

import click

from archspec.cli.options import json_option, outputs_option, spec_options, weights_option
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.diagnostics import printable
from archspec.network import Network, load
from archspec.report.stages import stage_table, summary
from archspec.runs import is_run


@click.command("build")
@click.argument("source", metavar="SPEC_OR_RUN")
@spec_options
@outputs_option
@weights_option
@click.option("--torchinfo", "with_torchinfo", is_flag=True, help="Add torchinfo's summary.")
@json_option
def command(
    source: str | Network,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    outputs: list[str] | None,
    weights: tuple[str, ...] | None,
    with_torchinfo: bool,
    as_json: bool,
) -> None:
    """Build the nn.Module, run it, and confirm every shape."""
    if weights is None and not is_run(str(source)):
        # A faulty spec should not wait for torch.
        source, params, input, outputs = load(source, params, input, outputs), {}, None, None

    from archspec.runs.resolution import Overrides
    from archspec.runtime import verify
    from archspec.runtime.builder import Blueprint
    from archspec.runtime.verification import example_inputs

    blueprint = Blueprint.of(source, weights, Overrides(params, input, outputs), exact=False)
    network = blueprint.network
    if not as_json:
        print_diagnostics(network.warnings)
    for note in blueprint.resolved.notes:
        echo(printable(note), err=True)
    model, report = blueprint.build()
    confirmed = verify(model, network)
    result: dict[str, Any] = {"confirmed": confirmed._asdict()}
    sections = [
        stage_table(network),
        f"PyTorch confirmed {confirmed.layers:,} of {len(network.layers):,} layers' shapes "
        f"and all {confirmed.parameters:,} parameters.",
    ]
    if report:
        result["weights"] = report.as_dict()
        sections.append(str(report))
    if with_torchinfo:
        import torchinfo

        result["torchinfo"] = str(
            torchinfo.summary(model, input_data=example_inputs(network), verbose=0)
        )
        sections.append(result["torchinfo"])

    if as_json:
        print_json(summary(network) | result)
    else:
        echo("\n\n".join(sections))
