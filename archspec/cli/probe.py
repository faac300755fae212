from pathlib import Path
from typing import Any

import click

from archspec.cli.options import json_option, spec_options
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.network import load


@click.command("probe")
@click.argument("spec")
@spec_options
@click.option(
    "--batch-size",
    type=click.IntRange(min=2),
    default=4,
    show_default=True,
    help="Random samples to run.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    show_default=True,
    help="For the weights and the labels.",
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also draw it, to a .png, .svg or .pdf file.",
)
@json_option
def command(
    spec: str,
    params: dict[str, Any],
    input: tuple[int, ...] | None,
    batch_size: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Say whether a network is likely to learn, and if not, why.

    Runs one random batch forward and back at initialisation, and shows the size of the signal and
    of the gradient at each stage.
    """
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the file must end in .png, .svg or .pdf", param_hint="--plot")
    network = load(spec, params, input)

    from archspec.probing import probe
    from archspec.probing.display import probe_table, write_plot

    result = probe(network, batch_size=batch_size, seed=seed)
    if plot:
        write_plot(result, plot)
    if as_json:
        print_json(result.as_dict() | {"diagnostics": [w.as_dict() for w in network.warnings]})
    else:
        print_diagnostics(network.warnings)
        echo(probe_table(result))
