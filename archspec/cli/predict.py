"""`archspec predict`."""

from typing import Any

import click

from archspec.cli.eval import classifier_options
from archspec.cli.output import echo, print_json
from archspec.diagnostics import printable


@click.command("predict")
@click.argument("source", metavar="RUN_OR_SPEC")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=5,
    metavar="N",
    help="Classes to show for each image.",
)
@classifier_options
def command(source: str, images: tuple[str, ...], top: int, as_json: bool, **options: Any) -> None:
    """Name the likeliest classes of each IMAGE, or folder of images."""
    from archspec.inference import predict
    from archspec.runtime.device import keep_freed_memory

    keep_freed_memory()
    predictions = predict(source, images, top, **options)
    if as_json:
        print_json([prediction.as_dict() for prediction in predictions])
        return
    for prediction in predictions:
        echo(printable(prediction.image))
        for label, probability in prediction.top:
            echo(f"  {probability:7.2%}  {printable(label)}")
