"""Freezing the layers that a recipe names."""

from fnmatch import fnmatchcase

from torch import nn

from archspec.analysis.heads import early_layers
from archspec.diagnostics import ArchspecError, quote, suggest
from archspec.network import Network
from archspec.runs.recipe import FIRST_STAGE
from archspec.training.norms import BatchNorm


def freeze(model: nn.Module, network: Network, patterns: list[str], new_layers: list[str]) -> None:
    """Stop the layers from learning. A frozen batch norm also keeps its statistics."""
    for pattern in patterns:
        for module in _modules(model, network, pattern, new_layers):
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
            if isinstance(module, BatchNorm):
                module.eval()
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise ArchspecError("there is nothing to train: no layer has weights that are not frozen")


def _modules(
    model: nn.Module, network: Network, pattern: str, new_layers: list[str]
) -> list[nn.Module]:
    """`backbone` and `first_stage` leave out the `new_layers`, unless a module has that name."""
    modules = dict(model.named_modules())
    paths = [path for path in modules if fnmatchcase(path, pattern)]
    if not paths and pattern == "backbone":
        return [module for path, module in modules.items() if path not in new_layers]
    if not paths and pattern == FIRST_STAGE:
        paths = [path for path in early_layers(network) if path not in new_layers]
    elif not paths:
        help = suggest(pattern, ["backbone", FIRST_STAGE, *dict(model.named_children())])
        raise ArchspecError(f"there is no layer {quote(pattern)} to freeze", help=help)
    return [inner for path in paths for inner in modules[path].modules()]
