"""`archspec compare`."""

from pathlib import Path

import click

from archspec.cli.output import echo
from archspec.cli.report_options import format_options, latex_option, print_table, sort_option
from archspec.diagnostics import printable
from archspec.report.results import Results
from archspec.runs.results import Split

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("compare")
@click.argument("runs", metavar="FOLDER_OR_RUN...", nargs=-1, required=True)
@click.option("--metric", metavar="NAME", help="Such as balanced_accuracy or loss.")
@click.option(
    "--split", type=click.Choice(["val", "test"]), default="val", help="Whose scores to compare."
)
@sort_option
@click.option("--plot", type=_FILE, metavar="FILE", help="Draw it to a .png, .svg or .pdf file.")
@click.option("--html", type=_FILE, metavar="FILE", help="Write a page that works offline.")
@latex_option
@format_options
def command(
    runs: tuple[str, ...],
    metric: str | None,
    split: Split,
    sort: str | None,
    plot: Path | None,
    html: Path | None,
    **formats: bool,
) -> None:
    """Tabulate the runs of a sweep, or any runs, with a row for each variant.

    Runs that differ only in their seed are one variant. The first is the baseline, and each
    difference from it comes with its confidence interval.
    """
    results = Results(runs, metric, split, sort)
    for file, write in ((plot, results.plot), (html, results.html)):
        if file:
            write(file)
            echo(printable(f"Wrote {file}"), err=True)
    print_table(results, **formats)
