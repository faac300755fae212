"""`archspec export`."""

from pathlib import Path
from typing import Any

import click

from archspec.cli.options import json_option, outputs_option, spec_options, weights_option
from archspec.cli.output import echo, print_diagnostics, print_json
from archspec.diagnostics import listing, plural, printable
from archspec.exporter import FORMATS, Exported, export_file
from archspec.exporter.records import Int8Options, Int8Report
from archspec.report.scores import text_table
from archspec.report.wording import in_bytes, milliseconds
from archspec.runs.resolution import Overrides


@click.command("export")
@click.argument("source", metavar="SPEC_OR_RUN")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="The file to write. Its suffix picks the format.",
)
@weights_option
@click.option("--overwrite", is_flag=True, help="Replace FILE even if it is no unedited export.")
@click.option("--int8", is_flag=True, help="Quantise an ONNX file, and measure what that does.")
@click.option("--data", metavar="DATA", help="For --int8. By default, the run's own.")
@click.option("--images", metavar="FOLDER", help="For --int8: where a table's images are.")
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=Int8Options.tolerance,
    metavar="POINTS",
    help="How much of the main metric --int8 may lose. By default 1.",
)
@spec_options
@outputs_option
@json_option
def command(
    source: str,
    out: Path,
    weights: tuple[str, ...] | None,
    overwrite: bool,
    int8: bool,
    data: str | None,
    images: str | None,
    tolerance: float,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Write a network as Python source, ONNX, .pt2 or safetensors.

    \b
    .py           standalone PyTorch source, without weights
    .onnx         one file that takes any batch size
    .pt2          a torch.export program that takes any batch size
    .safetensors  the weights

    The last three are read back and compared with the module before FILE appears. They carry the
    class names and preprocessing of the run, or of the weights.
    """
    if out.suffix.lower() not in FORMATS:
        raise click.BadParameter(f"it must end in {listing(FORMATS, 'or')}", param_hint="--out")
    if (data or images) and not int8:
        raise click.UsageError("--data and --images are for --int8.")
    options = Int8Options(data, tolerance, images) if int8 else None
    exported = export_file(
        source, out.expanduser(), weights, Overrides(**overrides), overwrite, options
    )
    if as_json:
        print_json(_as_dict(exported))
        return
    print_diagnostics(exported.network.warnings)
    for note in exported.notes:
        echo("\n".join(map(printable, f"note: {note}".split("\n"))), err=True)
    if exported.int8:
        echo(_int8_table(exported.int8, exported.path.stat().st_size))
    echo(printable(_summary(exported)))


def _as_dict(exported: Exported) -> dict[str, Any]:
    return {
        "ok": True,
        "file": str(exported.path),
        "bytes": exported.path.stat().st_size,
        "difference": exported.difference,
        "int8": exported.int8 and exported.int8.model_dump(),
        "classes": exported.classes,
        "preprocessing": exported.preprocessing,
        "notes": exported.notes,
        "diagnostics": [warning.as_dict() for warning in exported.network.warnings],
    }


def _int8_table(report: Int8Report, size: int) -> str:
    metric, times = report.metric, report.milliseconds
    rows = [["", metric.title, "Time", "Size"], ["PyTorch", "", milliseconds(times["pytorch"]), ""]]
    for name, count in (("fp32", report.fp32_bytes), ("int8", size)):
        score = metric.with_unit(report.scores[name])
        rows.append([f"ONNX {name}", score, milliseconds(times[name]), in_bytes(count)])
    return (
        f"{text_table(rows)}\n\n"
        f"Scored on {plural(report.samples, 'sample')}, and timed at batch 1 on "
        f"{plural(report.threads, 'CPU thread')}: int8 runs at {times['fp32'] / times['int8']:.1f} "
        f"times the speed of fp32. Layers in float: {report.layers_in_float} of {report.layers}."
    )


def _summary(exported: Exported) -> str:
    carried = [plural(len(exported.classes), "class name")] if exported.classes else []
    carried += ["the preprocessing"] if exported.preprocessing else []
    text = f"Wrote {exported.path}"
    if carried:
        text += f", with {' and '.join(carried)}"
    if exported.difference is None:
        return text
    return f"{text}. Read back, it differs from the module by {exported.difference:.1g} (relative)."
