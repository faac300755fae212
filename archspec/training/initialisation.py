"""Starting weights from which normalised Muon learns sooner, where the spec states no `init`."""

import torch
from torch import nn

from archspec.network import Layer, Merge, Network
from archspec.training.optimizers import scale_invariant_layers


@torch.no_grad()
def start_as_identity(model: nn.Module, network: Network) -> None:
    """Let each convolution that no shortcut bypasses pass its input on (Jordan 2024).

    Its first filters copy one channel each, and any further ones stay random.
    """
    in_branches = {
        inner for node in network.root.walk() if isinstance(node, Merge) for inner in node.walk()
    }
    normalized = scale_invariant_layers(network)
    with_weights = [layer for layer in network.layers if layer.parameters]
    for layer in with_weights[1:]:  # the first one has pixels to filter
        if layer.path in normalized and layer not in in_branches and _can_be_identity(layer):
            nn.init.dirac_(model.get_parameter(f"{layer.path}.weight")[: layer.input[0]])


def _can_be_identity(layer: Layer) -> bool:
    filters = layer.op.filters(layer.input)
    if filters is None or "init" in layer.arguments or filters.groups > 1:
        return False
    is_spatial = min(filters.window.kernel) > 1 and max(filters.window.stride) == 1
    return is_spatial and layer.output[0] >= layer.input[0]
