"""`archspec eval`."""

from typing import Any

import click

from archspec.cli.options import Command, json_option, print_json, spec_options
from archspec.cli.output import echo


def classifier_options(command: Command) -> Command:
    """What `archspec.Classifier` takes."""
    precisions = click.Choice(["fp32", "bf16", "fp16", "auto"])
    for option in (
        json_option,
        spec_options,
        click.option(
            "--batch-size", type=click.IntRange(min=1), metavar="N", help="Images at once."
        ),
        click.option(
            "--precision",
            type=precisions,
            default="fp32",
            help="fp32 unless given; auto is the fastest.",
        ),
        click.option("--device", default="auto", metavar="NAME", help="auto, cpu, cuda or cuda:N."),
        click.option(
            "--weights", metavar="SOURCE", help="For a SPEC: a file, a RUN or hf:OWNER/NAME."
        ),
    ):
        command = option(command)
    return command


@click.command("eval")
@click.argument("source", metavar="RUN_OR_SPEC")
@click.option(
    "--data",
    metavar="DATA",
    help="A folder or a name. By default, the run's own validation images.",
)
@classifier_options
def command(source: str, data: str | None, as_json: bool, **options: Any) -> None:
    """Score DATA's validation split, or all of it if it has no splits."""
    from archspec.inference import evaluate
    from archspec.runtime.device import keep_freed_memory

    keep_freed_memory()
    scores = evaluate(source, data, **options)
    if as_json:
        print_json(scores.as_dict())
    else:
        echo(str(scores))
