"""`archspec eval`."""

from collections.abc import Callable
from typing import Any

import click

from archspec.cli.options import (
    json_option,
    print_json,
    spec_options,
    table_options,
    task_option,
    weights_option,
)
from archspec.cli.output import echo
from archspec.report.scores import score_table


def predictor_options[Command: Callable[..., Any]](command: Command) -> Command:
    """What `archspec.Predictor` takes."""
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
            "--tile",
            type=click.IntRange(min=0),
            metavar="SIDE",
            help="Segment in tiles of this size, or with 0 never in tiles.",
        ),
        task_option,
        weights_option,
    ):
        command = option(command)
    return command


@click.command("eval")
@click.argument("source", metavar="RUN_OR_SPEC")
@click.option(
    "--data",
    metavar="DATA",
    help="A folder, a table, an .npz file or a name. By default, the run's own.",
)
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test", "all"]),
    help="The split to score. `train` and `all` include what the weights were trained on.",
)
@table_options
@click.option(
    "--class-order",
    type=click.Choice(["sorted", "numeric"]),
    help="For weights without class names: whether class 10 came before class 2, or after.",
)
@predictor_options
def command(source: str, data: str | None, as_json: bool, **options: Any) -> None:
    """Score a trained network on labelled data.

    It takes DATA's validation split, or else its test split, or else all of it, and leaves out what
    the weights were trained on.
    """
    from archspec.inference import evaluate
    from archspec.runtime.device import keep_freed_memory

    keep_freed_memory()
    scores = evaluate(source, data, **options)
    if as_json:
        print_json(scores.as_dict())
    else:
        echo(f"{score_table(scores.as_dict())}\n\n{scores}")
