from typing import Any

import click

from archspec.cli.options import json_option, outputs_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.network import load
from archspec.report.stages import stage_table, summary


@click.command("build")
@click.argument("spec")
@spec_options
@outputs_option
@click.option(
    "--weights", metavar="SOURCE", help="Load a file, a RUN or hf:REPO, and report on it."
)
@click.option("--torchinfo", "with_torchinfo", is_flag=True, help="Add torchinfo's summary.")
@json_option
def command(
    spec: str,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    outputs: list[str] | None,
    weights: str | None,
    with_torchinfo: bool,
    as_json: bool,
) -> None:
    """Build the nn.Module, run it, and confirm every shape."""
    network = load(spec, params, input, outputs)
    if not as_json:
        print_diagnostics(network.warnings)

    from archspec.runtime import build, verify
    from archspec.runtime.verification import example_inputs

    model = build(network)
    confirmed = verify(model, network)
    result: dict[str, Any] = {"confirmed": confirmed._asdict()}
    sections = [
        stage_table(network),
        f"PyTorch confirmed {confirmed.layers:,} of {len(network.layers):,} layers' shapes "
        f"and all {confirmed.parameters:,} parameters.",
    ]
    if weights:
        from archspec.runtime.weight_files import read_weights
        from archspec.runtime.weights import apply_weights

        report = apply_weights(model, network, read_weights(weights))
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
