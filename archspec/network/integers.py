"""Finds the inputs that are integers. They are the ones that an op uses as indices."""

from archspec.diagnostics import Note, fault
from archspec.network.dataflow import Dataflow
from archspec.network.network import Network
from archspec.network.tree import Input, Layer, Merge, Node
from archspec.ops.shapes import Integers


def infer_integers(network: Network) -> dict[str, int]:
    """Mark each integer value. Returns, for each such input, how many values it may take."""
    lookups = [layer for layer in network.layers if layer.op.index_limit()]
    if not lookups:
        return {}
    graph = Dataflow(network)
    limits: dict[Node, int] = {}
    for lookup in lookups:
        limit = lookup.op.index_limit() or 0
        for source in _inputs_behind(lookup, graph):
            limits[source] = min(limit, limits.get(source, limit))

    integers = set(limits)
    for node, sources in graph.sources.items():  # in the order that they run
        if integers.isdisjoint(sources[:1] if isinstance(node, Layer) else sources):
            continue
        if _moves_values(node):
            integers.add(node)
        elif not (isinstance(node, Layer) and (node.op.takes_integers or not node.op.reads_input)):
            why = Note("this makes them integers", lookups[0].span)
            message = f"`{node.kind}` needs real numbers, but gets integers"
            raise fault("bad-shape", message, node.span, why)
    for node, producer in graph.at.items():
        if producer in integers:
            node.output = Integers(node.output)
    return {name: limits[node] for name, node in network.inputs.items() if node in limits}


def _inputs_behind(lookup: Layer, graph: Dataflow) -> list[Node]:
    inputs: list[Node] = []
    pending = list(graph.sources[lookup])
    while pending:
        if isinstance(node := pending.pop(), Input):
            inputs.append(node)
        elif _moves_values(node):
            pending += graph.sources[node][:1] if isinstance(node, Layer) else graph.sources[node]
        else:
            raise fault(
                "bad-shape",
                f"`{lookup.kind}` needs integers, but gets real numbers",
                lookup.span,
                Note("computed here", node.span),
                help="let it read an input, or a part of one",
            )
    return inputs


def _moves_values(node: Node) -> bool:
    if isinstance(node, Merge):
        return node.op.moves_values
    return isinstance(node, Layer) and node.op.storage == "view"
