"""`archspec data`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from archspec.cli.options import data_options, json_option
from archspec.cli.output import echo, print_json
from archspec.diagnostics import listing, plural, printable
from archspec.ops import show
from archspec.report.scores import count_table, text_table

if TYPE_CHECKING:
    from archspec.data.summary import DataSummary


@click.command("data")
@click.argument("data")
@data_options
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Of the split, as in train.")
@json_option
def command(data: str, as_json: bool, **options: Any) -> None:
    """Show what the trainer would see in DATA.

    That is its task, its classes and their counts by split, its sizes, what is left out, and its
    copies. With --json, every such file is named.
    """
    from archspec.data.summary import describe_data

    summary = describe_data(data, **options)
    if as_json:
        print_json(summary.as_dict())
        return
    columns = [summary.target] if isinstance(summary.target, str) else summary.target
    title = f"{summary.name}: {summary.task}" + (f" of {listing(columns)}" if columns else "")
    if summary.ranges:
        rows = [[name, *(f"{value:,.7g}" for value in own)] for name, own in summary.ranges.items()]
        table = text_table([["target", "least", "mean", "largest"], *rows])
        table += "\n\nSamples: " + ", ".join(f"{n:,} in {s}" for s, n in summary.samples.items())
    else:
        title += f" into {plural(len(summary.classes), 'class')}"
        table = count_table(summary.classes, summary.counts, list(summary.samples.values()))
    echo(f"{printable(title)}\n\n{table}\n")
    echo("\n".join(map(printable, _facts(summary))))


def _facts(summary: "DataSummary") -> Iterator[str]:
    if summary.ignored:
        yield f"Ignored in the masks: {', '.join(summary.ignored)}"
    if summary.held_out:
        yield "Validation: held out from the training samples"
    if summary.groups:
        yield f"Groups: {summary.groups:,}, each on one side"
    smallest, median, largest = (show(tuple(shape)) for shape in summary.sizes.values())
    yield (
        f"Size: {median}"
        if smallest == largest
        else f"Sizes: {smallest} to {largest}, median {median}"
    )
    for title, sets in (("Copies", summary.copies), ("Near-copies", summary.near_copies)):
        if sets:
            amount = f"{plural(sum(map(len, sets)), 'sample')} in {plural(len(sets), 'set')}"
            yield f"{title}: {amount}, such as {sets[0][0]} and {sets[0][-1]}"
        else:
            yield f"{title}: none"
    yield from summary.notes
