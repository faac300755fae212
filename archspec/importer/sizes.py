"""Finds where a model resizes to another tensor's size, by tracing it at other sizes too."""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress

from archspec.diagnostics import ArchspecError
from archspec.importer.graph import Graph, GraphNode, shared_depth
from archspec.ops import Shape, ShapeError
from archspec.ops.operands import Operand
from archspec.ops.resizing import Upsample
from archspec.ops.shapes import compact

Reader = Callable[[dict[str, Shape]], Graph]
_FIXED = (
    "The original calculates a size to resize to. The spec has that as a number, so it equals the "
    "original only at this input size."
)

# Uneven, so that sizes that are equal by chance come apart. Some models only take multiples.
_GROWTHS: list[Callable[[int, int], int]] = [
    lambda size, axis: size + 11 + 14 * axis,
    lambda size, axis: size + 22 + 7 * axis,
    lambda size, axis: size * (2 + axis),
]


def free_sizes(graph: Graph, read: Reader) -> list[str]:
    """Give each `upsample` the form that holds at every size. `read` traces at other inputs.

    Returns a note if one has no such form.
    """
    if not any(isinstance(node.op, Upsample) for node in graph.nodes):
        return []
    twins, notes = _twins(graph, read), []
    for node in graph.nodes:
        op = node.op
        if not isinstance(op, Upsample) or _holds(op, twins[node]):
            continue
        sizes = [twin.shape[1:] for twin in (node, *twins[node])]
        unsized = {"scale": None, "size": None}
        varies = len(set(sizes)) > 1
        if varies and (like := _size_source(node, sizes, graph, twins)):
            node.op = op.model_copy(update=unsized | {"like": Operand(like.shape)})
            node.inputs.append(like)
        else:
            node.op = op.model_copy(update=unsized | {"size": compact(sizes[0])})
            if varies:
                notes = [_FIXED]
    return notes


def _holds(op: Upsample, twins: list[GraphNode]) -> bool:
    with suppress(ShapeError):
        return all(op.output(twin.inputs[0].shape) == twin.shape for twin in twins)
    return False


def _twins(graph: Graph, read: Reader) -> dict[GraphNode, list[GraphNode]]:
    """Each node as it is at up to two other sizes."""
    others: list[dict[Hashable, GraphNode]] = []
    for grow in _GROWTHS:
        if len(others) == 2:
            break
        inputs = {
            name: (node.shape[0], *(grow(size, axis) for axis, size in enumerate(node.shape[1:])))
            for name, node in graph.inputs.items()
        }
        with suppress(ArchspecError):
            others.append(_by_place(read(inputs)))
    return {
        node: [other[place] for other in others if place in other]
        for place, node in _by_place(graph).items()
    }


def _by_place(graph: Graph) -> dict[Hashable, GraphNode]:
    counts: Counter[Hashable] = Counter()
    places: dict[Hashable, GraphNode] = {}
    for node in (*graph.inputs.values(), *graph.nodes):
        kind = node.kind, *(frame.path for frame in node.scope)
        counts[kind] += 1
        places[kind, counts[kind]] = node
    return places


def _size_source(
    node: GraphNode, sizes: list[Shape], graph: Graph, twins: dict[GraphNode, list[GraphNode]]
) -> GraphNode | None:
    """An earlier node with these sizes in every trace.

    It prefers one whose reader shares the most modules with `node`, and then the latest.
    """
    readers = graph.readers()
    earlier = [*graph.inputs.values(), *graph.nodes[: graph.nodes.index(node)]]
    fitting = [n for n in earlier if [twin.shape[1:] for twin in (n, *twins[n])] == sizes]

    def nearness(other: GraphNode) -> int:
        return max((shared_depth(node, reader) for reader in readers[other] if reader), default=0)

    return max(reversed(fitting), key=nearness, default=None)
