"""Turns the axes that a user gives into the grid of a sweep."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from archspec.analysis.grid import Grid
from archspec.diagnostics import ArchspecError, quote
from archspec.network import Network
from archspec.ops import Shape
from archspec.report.wording import setting_text
from archspec.runs import RunFolder, is_run
from archspec.runs.recipe import MACHINE, Recipe
from archspec.runs.resolution import Source
from archspec.spec import Spec, read_spec
from archspec.spec.model import Patches, as_value
from archspec.syntax import Value, read_yaml

BASELINE = "none"  # the name of the point without a patch

type PatchSource = Patches | str | os.PathLike[str]  # a path is that of a YAML file
type PatchAxis = Mapping[str, PatchSource] | Sequence[PatchSource | tuple[str, PatchSource]]


def make_grid(
    specs: Source | Sequence[Source],
    params: Mapping[str, Sequence[Any]],
    patches: PatchAxis,
    inputs: Sequence[Shape],
    sizes: Sequence[int],
    trains: bool,
) -> Grid:
    """A name in `params` is a parameter if any spec has it, and else may be a key of the recipe."""
    read = _read_distinct(_listed(specs))
    own, recipe = {}, {}
    for name, values in params.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise ArchspecError(f"the axis {quote(name)} needs a list of values")
        if key := _recipe_key(name, read):
            _require_sweepable(key, trains)
            recipe[key] = [as_value(value, f"--set {name}").plain() for value in values]
        else:
            own[name] = values
    return Grid(read, _named_patches(patches), own, list(map(tuple, inputs)), sizes, recipe)


def weights_of_a_run(specs: Source | Sequence[Source]) -> Path | None:
    """As in `train`, a run that stands for a spec brings its weights."""
    sources = _listed(specs)
    runs = [
        Path(each) for each in sources if isinstance(each, str | os.PathLike) and is_run(Path(each))
    ]
    if runs and len(sources) > 1:
        raise ArchspecError(
            f"{runs[0]} would start from its weights, and the other specs would not",
            help="sweep each by itself into one folder, or give the run's spec.yaml",
        )
    return runs[0] if runs else None


def _listed(specs: Source | Sequence[Source]) -> list[Source]:
    return [specs] if isinstance(specs, str | os.PathLike | Mapping | Network) else list(specs)


def _read_distinct(sources: list[Source]) -> list[Spec]:
    specs = [_read(source) for source in sources]
    if not specs:
        raise ArchspecError("a sweep needs a spec")
    names = [spec.name for spec in specs]
    if twice := [name for name in names if names.count(name) > 1]:
        help = "give each a `name` of its own"
        raise ArchspecError(f"two of the specs are named {quote(twice[0])}", help=help)
    return specs


def _read(source: Source) -> Spec:
    if isinstance(source, Network):
        return source.spec
    if not isinstance(source, Mapping) and is_run(Path(source)):
        return RunFolder.open(Path(source)).network().spec
    return read_spec(source)


def _recipe_key(name: str, specs: list[Spec]) -> str | None:
    if name.startswith("recipe."):
        return name.removeprefix("recipe.")
    if any(name in spec.params for spec in specs):
        return None
    outer, dot, _ = name.partition(".")
    is_key = outer in ("augment", "preprocessing") if dot else name in Recipe.model_fields
    return name if is_key else None


def _require_sweepable(key: str, trains: bool) -> None:
    if not trains:
        raise ArchspecError(f"{quote(key)} is a setting of training", help="give --data")
    if key == "seed":
        raise ArchspecError("the seed is no axis", help="--seeds N trains each point N times")
    if key in MACHINE:
        help = "put it in the file that --recipe names"
        raise ArchspecError(f"{quote(key)} changes no result, so it is no axis", help=help)


def _named_patches(patches: PatchAxis) -> dict[str, Patches | None]:
    """The network without any comes first, as the baseline."""
    if isinstance(patches, str | os.PathLike):
        patches = [patches]
    listed = patches.items() if isinstance(patches, Mapping) else patches
    pairs: list[Any] = [each if _has_name(each) else ("", each) for each in listed]
    named: dict[str, Patches | None] = {BASELINE: None} if patches else {}
    for name, source in pairs:
        if source == BASELINE:
            continue
        if isinstance(source, str | os.PathLike):
            name, value = name or Path(source).stem, _patch_in_file(Path(source).expanduser())
        else:
            value = as_value(source, "--patch", flow=None)
        name = name or setting_text(value.plain())
        if name in named:
            raise ArchspecError(f"two patches are named {quote(name)}", help="write NAME=PATCH")
        named[name] = value
    return named


def _has_name(patch: object) -> bool:
    return isinstance(patch, tuple) and len(patch) == 2 and isinstance(patch[0], str)


def _patch_in_file(file: Path) -> Value:
    document = read_yaml(file)
    keys = document.data.keys() if isinstance(document.data, dict) else set()
    if "extends" in keys or ("patch" in keys and keys - {"patch", "name", "description"}):
        help = "give it as one of the specs to sweep"
        raise ArchspecError(f"{file} is a spec, and holds more than patches", help=help)
    found: Value = document.data["patch"] if "patch" in keys else document
    if not found.data:
        raise ArchspecError(f"{file} holds no patch")
    return found
