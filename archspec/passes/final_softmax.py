"""Make a classifier that ends in a softmax put out logits, which the loss takes.

Afterwards, the softmax of each such output is what that output was. A softmax anywhere else, as
in one branch of a gate, is part of the network and stays.
"""

from math import prod

from archspec.network import Layer, Network, Node
from archspec.network.dataflow import Dataflow
from archspec.ops.layout import Identity
from archspec.passes.rewrite import Rewrite


def end_in_logits(network: Network) -> Rewrite:
    graph = Dataflow(network)
    endings = {
        name: ending
        for name, producer in graph.outputs.items()
        if producer.output == network.output and (ending := _softmax_ending(graph, producer))
    }
    final: set[Node] = {layer for ending in endings.values() for layer in ending}
    read_further = {layer for layer in final if not final.issuperset(graph.readers[layer])}
    read_further |= {node for name, node in graph.outputs.items() if name not in endings}

    # Leaving the softmax out is exact. Where something else needs it, or its probabilities are
    # averaged, the logarithm of the output has to do.
    kept_softmaxes = {
        ending[0].path
        for ending in endings.values()
        if read_further.intersection(ending) or prod(ending[0].output) > prod(network.output)
    }
    removed = {
        path
        for path in {ending[0].path for ending in endings.values()} - kept_softmaxes
        if final.issuperset(network.calls[path])
    }
    logarithms = frozenset(name for name in endings if endings[name][0].path not in removed)
    return Rewrite.replacing(network, dict.fromkeys(removed, Identity()), logarithms=logarithms)


def _softmax_ending(graph: Dataflow, end: Node) -> list[Layer]:
    """The softmax that makes `end` put out probabilities, and the layers after it, or []."""
    node, ending = end, list[Layer]()
    while isinstance(node, Layer):
        ending.insert(0, node)
        op, shape = node.op, node.input
        if (axis := op.softmax_axis(shape)) is not None:
            is_over_classes = shape[axis] == prod(end.output)
            return ending if is_over_classes and (axis == 0 or shape[axis] == prod(shape)) else []
        only_reshapes = op.storage == "view" and prod(shape) == prod(end.output)
        if not (only_reshapes or op.random or op.averages_positions(shape)):
            break
        node = graph.sources[node][0]
    return []
