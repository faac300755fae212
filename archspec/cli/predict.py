"""`archspec predict`."""

from typing import Any

import click

from archspec.cli.eval import predictor_options
from archspec.cli.output import echo, print_json
from archspec.diagnostics import ArchspecError, printable
from archspec.report.tables import csv_table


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
@click.option("--images", "folder", metavar="FOLDER", help="Where a table's images are.")
@click.option("--out", metavar="FOLDER", help="For segmentation: where masks and overlays go.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each image.")
@predictor_options
def command(
    source: str,
    images: tuple[str, ...],
    top: int,
    folder: str | None,
    out: str | None,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Give the classes, labels, numbers or masks of images.

    An IMAGE may also be a folder, a table that names images, or an .npz or .npy file of samples.
    """
    if as_json and as_csv:
        raise click.UsageError("Give only one of --json and --csv.")

    from archspec.inference import Predictor
    from archspec.runtime.device import keep_freed_memory

    keep_freed_memory()
    predictor = Predictor(source, **options)
    if predictor.task.record.is_dense and out is None:
        raise ArchspecError("masks need a folder to go to", help="give --out FOLDER")
    predictions = predictor.predict(images, top, folder, out)
    if as_json:
        print_json([prediction.as_dict() for prediction in predictions])
        return
    if as_csv:
        echo(csv_table([prediction.as_row() for prediction in predictions]))
        return
    for prediction in predictions:
        echo(printable(prediction.image))
        for line in prediction.lines():
            echo(f"  {printable(line)}")
