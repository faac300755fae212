"""The heads of a network: the layers that score its classes, and the parameter that counts them."""

from contextlib import suppress
from math import prod

from archspec.diagnostics import SpecError, fault
from archspec.network import Layer, Network, Node, check, load
from archspec.network.dataflow import Dataflow

_EARLY_SHARE = 0.03  # the early layers hold at most this share of the parameters
_EARLY_STRIDE = 5  # and the last of them has a stride below this


def is_dense(network: Network) -> bool:
    """Whether the network puts out a map, and not one row of scores."""
    return prod(network.output) != network.output[0]


def class_parameter(network: Network, count: int) -> str | None:
    """The parameter that gives the output `count` channels, if one does."""
    names = [name for name, value in network.params.items() if value == network.output[0]]
    for name in sorted(names, key=lambda name: "class" not in name.lower()):
        with suppress(SpecError):
            output = check(network.spec.override({name: count}), fixes=False).output
            if output == (count, *network.output[1:]):
                return name
    return None


def with_classes(network: Network, count: int) -> Network:
    """The network with `count` outputs."""
    if (present := network.output[0]) == count:
        return network
    if name := class_parameter(network, count):
        return load(network, params={name: count})
    raise fault(
        "bad-shape",
        f"the data needs {count:,} scores, and {network.name} always puts out {present:,}",
        next(iter(heads(network)), network.root).span,
        help=f"write `$classes` here, and add `classes: {count}` under `params`",
    )


def heads(network: Network) -> list[Layer]:
    """For each output of class scores, the last layer with weights that it depends on."""
    graph = Dataflow(network)
    found = []
    for output in _scored_outputs(network, graph):
        upstream = graph.upstream([output])
        weighted = [layer for layer in network.layers if layer.parameters and layer in upstream]
        if weighted:
            found.append(weighted[-1])
    return found


def class_layers(network: Network) -> list[str]:
    """The paths of the layers that belong to the classes: each head, back to its matrix."""
    graph = Dataflow(network)
    paths = []
    for head in heads(network):
        node: Node = head
        paths.append(node.path)
        while isinstance(node, Layer) and not node.macs and node.input[0] == network.output[0]:
            node = graph.sources[node][0]
            if isinstance(node, Layer) and node.parameters:
                paths.append(node.path)
    return paths


def has_idle_weights(network: Network) -> bool:
    """Whether some parameter may get no gradient from the class scores."""
    graph = Dataflow(network)
    reached = {node.path for node in graph.upstream(_scored_outputs(network, graph))}
    weighted = [layer for layer in network.layers if layer.parameters]
    return any(layer.op.opaque or layer.path not in reached for layer in weighted)


def activations(network: Network) -> int:
    """About how many values one sample leaves in memory for the backward pass."""
    return prod(network.input) + network.root.count_outputs()


def _scored_outputs(network: Network, graph: Dataflow) -> list[Node]:
    """The main output, and the auxiliary ones, which have its shape."""
    return [node for node in graph.outputs.values() if node.output == network.output]


def early_layers(network: Network) -> list[str]:
    """The paths of the stem and the first stage, which have few weights and large maps."""
    first = []
    parameters = 0
    for layer in network.layers:
        parameters += layer.parameters
        if parameters > _EARLY_SHARE * network.parameters:
            break
        first.append(layer)
    while first and not _has_large_map(first[-1], network):
        first.pop()
    return [layer.path for layer in first if layer.parameters]


def _has_large_map(layer: Layer, network: Network) -> bool:
    return len(layer.output) == 3 and _EARLY_STRIDE * layer.output[1] > network.input[-2]
