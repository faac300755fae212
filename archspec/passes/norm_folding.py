"""Fold each norm that is a fixed scale and shift into the layer before it.

It holds in evaluation only, where batch norm uses its running statistics.
"""

from functools import partial

from archspec.network import Layer, Network
from archspec.network.dataflow import Dataflow
from archspec.ops import Op
from archspec.ops.layout import Identity
from archspec.passes.rewrite import Rewrite, State


def fold_norms(network: Network) -> Rewrite:
    graph = Dataflow(network)
    tied = {
        use.target for layer in network.layers for use in layer.operands.values() if use.of_weights
    }
    ops: dict[str, Op] = {}
    pairs = []
    for norm in network.layers:
        source = graph.sources[norm][0]
        if not (norm.op.affine_in_evaluation and isinstance(source, Layer)):
            continue
        read_elsewhere = len(graph.readers[source]) > 1 or source in graph.outputs.values()
        shared = len(network.calls[source.path]) > 1 or len(network.calls[norm.path]) > 1
        shared |= source in tied
        absorber = source.op.absorbing_affine(source.input)
        if absorber and not read_elsewhere and not shared:
            ops[source.path], ops[norm.path] = absorber, Identity()
            pairs.append((source, norm))
    return Rewrite.replacing(network, ops, convert=partial(_fold_weights, pairs))


def _fold_weights(pairs: list[tuple[Layer, Layer]], state: State) -> State:
    folded = {}
    for source, norm in pairs:
        scale, shift = norm.op.as_affine(state, f"{norm.path}.")
        weight, bias = state[f"{source.path}.weight"], state.get(f"{source.path}.bias", 0)
        folded[f"{source.path}.weight"] = weight * scale.view(-1, *[1] * (weight.dim() - 1))
        folded[f"{source.path}.bias"] = bias * scale + shift
    return folded
