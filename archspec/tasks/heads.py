"""The last layers of a network, where a task can set or scale what it puts out."""

from math import prod

import torch
from torch import Tensor, nn

from archspec.network import Layer, Network, Node
from archspec.network.dataflow import Dataflow
from archspec.ops.layout import Identity
from archspec.ops.resizing import Upsample
from archspec.passes import drop_final_squash


def affine_heads(network: Network) -> list[str] | None:
    """For each scored output, the layer whose `weight` and `bias` have a row for each channel.

    Only averages, resizing and reshaping may follow it, and nothing else may read it. Scaling and
    shifting its rows then does just that to the output. None if any output has no such layer.
    """
    graph = Dataflow(network)
    paths = []
    for end in graph.outputs.values():
        if end.output != network.output:
            continue
        node = end
        while isinstance(node, Layer) and _passes_on(node):
            node = graph.sources[node][0]
            if len(graph.readers[node]) > 1 or node in graph.outputs.values():
                return None
        if graph.readers[end] or not _has_rows(node, network):
            return None
        paths.append(node.path)
    return list(dict.fromkeys(paths))


@torch.no_grad()
def start_biases(
    model: nn.Module, network: Network, logits: Tensor, new_layers: set[str] | None
) -> None:
    """Set the biases of the heads that got no weights to `logits`, unless the spec has `init`."""
    network = drop_final_squash(network).network
    for path in affine_heads(network) or ():
        is_new = new_layers is None or path in new_layers
        if is_new and "init" not in network.calls[path][0].arguments:
            model.get_parameter(f"{path}.bias").copy_(logits)


def _passes_on(layer: Layer) -> bool:
    """Whether each channel of its output is a mean of values in that channel of its input."""
    op, shape = layer.op, layer.input
    reshapes_a_vector = op.storage == "view" and prod(shape) == shape[0] == prod(layer.output)
    is_mean = isinstance(op, Identity | Upsample) or op.averages_positions(shape)
    return shape[0] == layer.output[0] and (reshapes_a_vector or is_mean or op.random)


def _has_rows(node: Node, network: Network) -> bool:
    if not isinstance(node, Layer) or len(network.calls[node.path]) > 1:
        return False
    is_tied = any(use.target is node for layer in network.layers for use in layer.operands.values())
    has_bias = bool(vars(node.op).get("bias"))
    return has_bias and not is_tied and node.op.absorbing_affine(node.input) is not None
