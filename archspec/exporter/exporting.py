"""From a spec or a run to a finished file."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from archspec.analysis.run_folder import WEIGHTS, RunFolder, is_run
from archspec.codegen.source import SIGNATURE
from archspec.diagnostics import ArchspecError, listing
from archspec.exporter.python import python_source
from archspec.network import Network, load
from archspec.saving import replacing, save_text

FORMATS = (".py", ".onnx", ".pt2", ".safetensors")

Location = str | os.PathLike[str]


class ExportWarning(UserWarning):
    """The exported weights are not all the trained ones."""


@dataclass(frozen=True)
class Exported:
    path: Path
    network: Network
    classes: list[str] | None = None
    preprocessing: dict[str, Any] | None = None
    difference: float | None = None  # from the module's outputs, as a part of their largest value
    notes: tuple[str, ...] = ()


def export(
    source: Location | Network,
    out: Location,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    weights: Location | Mapping[str, Any] | None = None,
    outputs: Sequence[str] | None = None,
) -> Exported:
    """Write a spec or a run as `.py`, `.onnx`, `.pt2` or `.safetensors`, by the suffix of `out`.

    `params`, `input` and `outputs` are as for `load`. `weights` is a file, a run, `hf:REPO` or a
    state_dict; a run brings its own. If any weights are not from there, a warning says which.
    """
    exported = export_file(source, Path(out), params, input, weights, outputs)
    for note in exported.notes:
        warnings.warn(note, ExportWarning, stacklevel=2)
    return exported


def export_file(
    source: Location | Network,
    out: Path,
    params: Mapping[str, Any] | None,
    input: Sequence[int] | Mapping[str, Sequence[int]] | None,
    weights: Location | Mapping[str, Any] | None,
    outputs: Sequence[str] | None,
) -> Exported:
    """As `export`, for callers that show the notes themselves."""
    suffix = out.suffix.lower()
    if suffix not in FORMATS:
        raise ArchspecError(f"{out} does not end in {listing(FORMATS, 'or')}")
    run = None
    if not isinstance(source, Network) and is_run(Path(source)):
        run = RunFolder.open(Path(source))
    network = load(run.network() if run else source, params, input, outputs)
    _refuse_to_overwrite(out, network, [source, weights])
    if suffix == ".py":
        return _export_source(network, out, run, weights)

    from archspec.exporter.comparison import compare
    from archspec.exporter.subject import Subject

    writer = import_module(f"archspec.exporter{suffix}")
    subject = Subject.of(network, run.path if run and weights is None else weights)
    with replacing(out) as draft:
        difference = compare(subject, writer.write, draft)
    return Exported(out, network, subject.classes, subject.preprocessing, difference, subject.notes)


def _export_source(network: Network, out: Path, run: RunFolder | None, weights: object) -> Exported:
    if weights is not None:
        help = "export them to a .safetensors file, whose keys are those of the source"
        raise ArchspecError("Python source cannot hold weights", help=help)
    classes = preprocessing = None
    if run:  # an override may have changed what these describe
        trained = run.network()
        classes = run.classes if trained.output == network.output else None
        preprocessing = run.manifest["preprocessing"] if trained.input == network.input else None
    first_line = out.read_bytes().lstrip().partition(b"\n")[0] if out.exists() else b""
    if first_line and SIGNATURE.encode() not in first_line:  # as a handwritten model.py would be
        raise ArchspecError(
            f"{out} exists, and archspec did not write it", help="choose another file"
        )
    save_text(out, python_source(network, classes, preprocessing))
    return Exported(out, network, classes, preprocessing)


def _refuse_to_overwrite(out: Path, network: Network, sources: list[object]) -> None:
    if not out.exists():
        return
    if not out.is_file():
        raise ArchspecError(f"{out} is not a file", help="give the name of the file to write")
    given = [Path(s).expanduser() for s in sources if isinstance(s, str | os.PathLike)]
    read = [file for path in given for file in (path, path / WEIGHTS, path / "model.safetensors")]
    plugins = {sys.modules.get(type(layer.op).__module__) for layer in network.layers}
    read += [Path(file) for module in plugins if (file := getattr(module, "__file__", None))]
    if any(file.exists() and file.samefile(out) for file in read):
        raise ArchspecError(f"{out} is an input of this export", help="choose another file")
