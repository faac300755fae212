"""From a spec or a run to a finished file."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archspec.diagnostics import ArchspecError, listing
from archspec.exporter import python
from archspec.exporter.records import Exported, Int8Options
from archspec.exporter.seal import blank_seal, close_seal, read_seal
from archspec.runs import files, is_run
from archspec.runs.resolution import Overrides, Source, find_run, resolve
from archspec.saving import replacing
from archspec.spec.pixels import InputFormat

if TYPE_CHECKING:
    from archspec.data import DataSource
    from archspec.runtime.weights.placing import WeightsSource

FORMATS = (".py", ".onnx", ".pt2", ".safetensors")


class ExportWarning(UserWarning):
    """The export is untrained, or differs from its spec or its weights so that the two fit."""


def export(
    source: Source,
    out: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    weights: "WeightsSource | None" = None,
    outputs: Sequence[str] | None = None,
    overwrite: bool = False,
    *,
    int8: bool = False,
    data: "DataSource | None" = None,
    images: str | None = None,
    tolerance: float = Int8Options.tolerance,
) -> Exported:
    """Write a spec or a run as `.py`, `.onnx`, `.pt2` or `.safetensors`, by the suffix of `out`.

    `params`, `input` and `outputs` are as for `load`. `weights` is a file, a run, `hf:REPO` or a
    state_dict; a run brings its own. Without `overwrite`, only an unedited export is replaced.

    With `int8`, an ONNX file is quantised on the run's data, or on `data`, with a table's
    `images` as for `evaluate`. It may lose up to `tolerance` points of the task's main metric.
    """
    overrides = Overrides(params, input, outputs)
    options = Int8Options(data, tolerance, images) if int8 else None
    exported = export_file(source, Path(out).expanduser(), weights, overrides, overwrite, options)
    for note in exported.notes:
        warnings.warn(note, ExportWarning, stacklevel=2)
    return exported


def export_file(
    source: Source,
    out: Path,
    weights: "WeightsSource | None",
    overrides: Overrides,
    overwrite: bool,
    int8: Int8Options | None = None,
) -> Exported:
    """As `export`, for callers that show the notes themselves."""
    suffix = out.suffix.lower()
    if suffix not in FORMATS:
        raise ArchspecError(f"{out} does not end in {listing(FORMATS, 'or')}")
    if int8 and suffix != ".onnx":
        raise ArchspecError("--int8 is for an .onnx file")
    if int8 and overrides.outputs:
        raise ArchspecError("--int8 scores the whole network, so it takes no --outputs")
    _protect_inputs_and_runs(out, [source, *_named_files(weights)])
    if suffix == ".py":
        if weights is not None:
            help = "export them to a .safetensors file, whose keys are those of the source"
            raise ArchspecError("Python source cannot hold weights", help=help)
        return _export_source(source, out, overrides, overwrite)

    from archspec.exporter.comparison import write_and_compare
    from archspec.exporter.exportable import Exportable
    from archspec.runtime.builder import Blueprint

    blueprint = Blueprint.of(source, weights, overrides, exact=True)
    if not overwrite:
        _require_replaceable(out, trained=blueprint.is_trained)
    format = import_module(f"archspec.exporter{suffix}")
    exportable = Exportable.of(blueprint)
    difference = report = None
    with replacing(out) as draft:
        if int8:
            from archspec.exporter.int8 import write_int8
            from archspec.inference import Predictor

            predictor = Predictor(source, weights, overrides.params, blueprint.network.input, "cpu")
            report = write_int8(exportable, predictor, int8, draft)
        else:
            difference = write_and_compare(exportable, format, draft)
    classes, preprocessing = exportable.provenance.classes, exportable.provenance.preprocessing
    return Exported(
        out, exportable.network, classes, preprocessing, difference, exportable.notes, report
    )


def _export_source(source: Source, out: Path, overrides: Overrides, overwrite: bool) -> Exported:
    run = find_run(source)
    resolved = resolve(run or source, overrides, run.provenance() if run else None, exact=True)
    network, preprocessing = resolved.network, None
    if resolved.preprocessing:
        preprocessing = InputFormat.of(network.input, resolved.preprocessing).model_dump()
    plugins = {sys.modules.get(type(layer.op).__module__) for layer in network.layers}
    _protect_inputs_and_runs(out, [getattr(module, "__file__", None) for module in plugins])
    if not overwrite:
        _require_replaceable(out, trained=run is not None)
    with replacing(out) as draft:
        masks = resolved.task.masks if resolved.task else None
        seal = blank_seal(run is not None)
        python.write(network, resolved.classes, preprocessing, masks, seal, draft)
        close_seal(draft)
    return Exported(out, network, resolved.classes, preprocessing)


def _named_files(weights: object) -> list[object]:
    """All that may be a file among the sources of weights, with and without its `STEP=`."""
    if isinstance(weights, Mapping | list | tuple):
        sources = weights.values() if isinstance(weights, Mapping) else weights
        return [file for source in sources for file in _named_files(source)]
    return [weights, weights.partition("=")[2]] if isinstance(weights, str) else [weights]


def _protect_inputs_and_runs(out: Path, sources: list[object]) -> None:
    """These are kept even with `overwrite`."""
    real = out.resolve()
    if real.name.lower() in files.ALL and is_run(real.parent):
        raise ArchspecError(f"{out} is a file of the run {real.parent}", help="choose another")
    if not out.exists():
        return
    if not out.is_file():
        raise ArchspecError(f"{out} is not a file", help="give the name of the file to write")
    given = [Path(s).expanduser() for s in sources if isinstance(s, str | os.PathLike)]
    read = [file for path in given for file in (path, path / "model.safetensors")]
    if any(file.exists() and file.samefile(out) for file in read):
        raise ArchspecError(f"{out} is an input of this export", help="choose another file")


def _require_replaceable(out: Path, trained: bool) -> None:
    if not out.exists() or not out.stat().st_size:
        return
    help = "choose another file, or replace it with --overwrite"
    seal = read_seal(out)
    if seal is None:
        raise ArchspecError(f"{out} exists, and is not an unedited export of archspec", help=help)
    if seal == "trained" and not trained:
        raise ArchspecError(
            f"{out} is the export of a trained network, and this one is untrained", help=help
        )
