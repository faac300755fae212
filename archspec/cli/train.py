"""`archspec train`."""

import os
from typing import Any

import click

from archspec.cli.options import data_options, json_option, print_json, spec_options, weights_option
from archspec.cli.output import echo
from archspec.cli.signals import exit_status_from_signals
from archspec.diagnostics import printable
from archspec.report.scores import score_table, scores_text

_COUNT = click.IntRange(min=1)


@click.command("train")
@click.argument("spec", metavar="[SPEC_OR_RUN]", required=False)
@click.option(
    "--data",
    metavar="DATA",
    help="A folder, a table, an .npz file, or a name such as cifar10 or shapes.",
)
@data_options
@click.option("--out", metavar="RUN", help="A new folder for the run.")
@click.option("--resume", metavar="RUN", help="Continue this run from its last checkpoint.")
@click.option("--recipe", metavar="FILE", help="A YAML file of settings. Options win over it.")
@weights_option
@click.option(
    "--freeze",
    metavar="LAYER",
    multiple=True,
    help="Keep a layer, or `backbone`, as loaded. May be repeated.",
)
@click.option("--epochs", type=_COUNT, metavar="N", help="Passes over the data.")
@click.option(
    "--max-steps", type=_COUNT, metavar="N", help="End the run, and its schedule, after N steps."
)
@click.option(
    "--stop-after", type=_COUNT, metavar="N", help="Pause after epoch N, to resume later."
)
@click.option(
    "--batch-size", type=_COUNT, metavar="N", help="Images in a batch, over all processes."
)
@click.option(
    "--lr",
    type=click.FloatRange(min=0, min_open=True),
    metavar="RATE",
    help="The peak learning rate.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="Of the weights, the split and the order.",
)
@click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "fp16"]),
    help="By default bf16 where the hardware has it.",
)
@click.option(
    "--workers", type=click.IntRange(min=0), metavar="N", help="Processes that load images."
)
@click.option(
    "--recompute/--no-recompute", default=None, help="Trade some speed for much less memory."
)
@click.option("--tensorboard", is_flag=True, default=None, help="Also log to RUN/tensorboard.")
@spec_options
@json_option
def command(
    spec: str | None, resume: str | None, data: str | None, as_json: bool, **options: Any
) -> None:
    """Train SPEC to classify, to give several labels, to predict numbers or to segment.

    The task follows from DATA. What is not set is chosen for the data and the machine.
    Given a RUN, it starts a new run from that one's network and weights.
    """
    options = {key: value for key, value in options.items() if value not in (None, (), {})}
    fixed = {"out", "recipe", "weights", "params", "input", "target", "group", "task", "ignore"}
    if resume and (spec or options.keys() & fixed):
        raise click.UsageError("--resume takes the spec, the recipe and the weights from the run.")
    if not resume and not (spec and data and options.get("out")):
        raise click.UsageError("Give SPEC, --data and --out, or --resume RUN.")

    from archspec import training
    from archspec.runtime.device import keep_freed_memory

    if not options.get("recompute"):  # it trades memory for speed
        keep_freed_memory()
    with exit_status_from_signals():
        if resume:
            run = training.resume(resume, data, **options)
        else:
            assert spec and data
            run = training.train(spec, data, **options)
    if os.environ.get("RANK", "0") != "0":
        return
    best, test = run.best, run.test
    if as_json:
        outline = {"run": str(run.path), "status": run.status}
        print_json(outline | (best or {}) | {"test": test, "metrics": run.metrics})
    elif best:
        task = run.folder.manifest.task
        echo(score_table(best) + "\n")
        weights = printable(f"{run.path} holds the weights of epoch {best['epoch']}")
        echo(f"{weights}: {scores_text(task, best, 'validation')}")
        if test:
            echo(f"Scored once, at the end: {scores_text(task, test, 'test')}")
