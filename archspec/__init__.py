"""From a short YAML spec to a checked, ordinary PyTorch network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from archspec.data.summary import describe_data as describe_data
    from archspec.diagnostics import ArchspecError as ArchspecError
    from archspec.diagnostics import SpecError as SpecError
    from archspec.editor import analyze as analyze
    from archspec.experiments.sweeping import sweep as sweep
    from archspec.exporter import export as export
    from archspec.importer import import_model as import_model
    from archspec.inference import Classifier as Classifier
    from archspec.inference import Predictor as Predictor
    from archspec.inference import Run as Run
    from archspec.inference import evaluate as evaluate
    from archspec.inference import predict as predict
    from archspec.network import Network as Network
    from archspec.network import load as load
    from archspec.network import loads as loads
    from archspec.probing import probe as probe
    from archspec.report.results import compare as compare
    from archspec.runs.recipe import Recipe as Recipe
    from archspec.runtime import build as build
    from archspec.runtime.plugins import op as op
    from archspec.training import resume as resume
    from archspec.training import train as train

# Each name is imported on first use, so that checking a spec never pays for torch.
_HOMES = {
    "ArchspecError": "diagnostics",
    "SpecError": "diagnostics",
    "Network": "network",
    "load": "network",
    "loads": "network",
    "analyze": "editor",
    "build": "runtime",
    "op": "runtime.plugins",
    "export": "exporter",
    "import_model": "importer",
    "probe": "probing",
    "describe_data": "data.summary",
    "Classifier": "inference",
    "Predictor": "inference",
    "Recipe": "runs.recipe",
    "Run": "inference",
    "train": "training",
    "resume": "training",
    "sweep": "experiments.sweeping",
    "compare": "report.results",
    "evaluate": "inference",
    "predict": "inference",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'archspec' has no attribute {name!r}")
    return getattr(import_module(f"archspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
