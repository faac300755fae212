"""Creates the model that a SOURCE names. No weights are downloaded."""

import inspect
import runpy
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from torch import nn

from archspec.diagnostics import ArchspecError, closest, quote
from archspec.ops import Shape

USUAL_INPUT = (3, 224, 224)


class SourceModel(NamedTuple):
    model: nn.Module
    name: str
    input: Shape = USUAL_INPUT


def create(source: str, arguments: Mapping[str, Any]) -> SourceModel:
    place, _, name = source.rpartition(":")
    if not (place and name):
        help = "write `torchvision:NAME`, `timm:NAME`, `module:callable` or `file.py:callable`"
        raise ArchspecError(f"{quote(source, 200)} names no model", help)
    with blaming(f"cannot create {quote(source, 200)}"):
        if place == "torchvision":
            return _from_torchvision(name, arguments)
        if place == "timm":
            return _from_timm(name, arguments)
        return _from_module(place, name, arguments)


@contextmanager
def blaming(subject: str, help: str | None = None) -> Iterator[None]:
    """Report any exception from the user's code as an ArchspecError about `subject`."""
    try:
        yield
    except ArchspecError:
        raise
    except (Exception, SystemExit) as error:
        raise ArchspecError(f"{subject}: {brief(error)}", help) from error


def brief(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"


def _require_known(library: str, name: str, names: Iterable[str]) -> None:
    if name not in names:
        match = closest(name, names)
        help = f"did you mean `{library}:{match}`?" if match else None
        raise ArchspecError(f"{library} has no model {quote(name)}", help)


def _from_torchvision(name: str, arguments: Mapping[str, Any]) -> SourceModel:
    from torchvision import models

    _require_known("torchvision", name, models.list_models())
    builder = models.get_model_builder(name)
    if "weights_backbone" in inspect.signature(builder).parameters:
        arguments = {"weights_backbone": None, **arguments}
    transforms = [weights.transforms() for weights in models.get_model_weights(name)]
    size = min(getattr(transform, "crop_size", USUAL_INPUT)[-1] for transform in transforms)
    return SourceModel(builder(**arguments), name, (3, size, size))


def _from_timm(name: str, arguments: Mapping[str, Any]) -> SourceModel:
    try:
        import timm
    except ImportError:
        raise ArchspecError("timm is not installed", "run `pip install timm`") from None

    architecture = name.partition(".")[0]
    _require_known("timm", architecture, timm.list_models())
    model: Any = timm.create_model(name, **arguments)
    channels, *size = model.pretrained_cfg.get("input_size", USUAL_INPUT)
    return SourceModel(model, architecture, (arguments.get("in_chans", channels), *size))


def _from_module(place: str, name: str, arguments: Mapping[str, Any]) -> SourceModel:
    is_file = place.endswith(".py")
    entry = str(Path(place).resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, entry)
    try:
        module = SimpleNamespace(**runpy.run_path(place)) if is_file else import_module(place)
        _require_known(place, name.partition(".")[0], dir(module))
        found = attrgetter(name)(module)
        model = found if isinstance(found, nn.Module) and not arguments else found(**arguments)
    finally:
        sys.path.remove(entry)
    if not isinstance(model, nn.Module):
        raise ArchspecError(f"{quote(name)} gave a {type(model).__name__}, not an nn.Module")
    return SourceModel(model, name.rpartition(".")[2])
