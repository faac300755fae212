"""Rewrites the graph, so that it nests into few steps. What it computes stays the same."""

from collections import Counter

from archspec.importer.graph import Graph, GraphNode, shared_depth
from archspec.ops import OPS

_LONGEST_RUN = 3


def simplify(graph: Graph) -> None:
    _trim_scopes(graph)
    _fuse_runs(graph)
    _grow_concatenations(graph)
    _join_sums(graph)


def _trim_scopes(graph: Graph) -> None:
    """A module that is one layer with weights, or has none, needs no level of its own."""
    counts = Counter(node.scope for node in graph.nodes if node.weights)
    levels = {scope for scope, count in counts.items() if count > 1}
    levels |= {scope[:depth] for scope in counts for depth in range(len(scope))}
    for node in graph.nodes:
        while node.scope and node.scope not in levels:
            node.scope = node.scope[:-1]


def _fuse_runs(graph: Graph) -> None:
    """Replace each run of ops that one op can do, such as padding and then a convolution."""
    readers, gone = graph.readers(), set()
    for node in graph.nodes:
        run = [node]
        while node.op and len(node.inputs) == 1 and len(run) < _LONGEST_RUN:
            (before,) = run[0].inputs
            is_plain = before.op and len(before.inputs) == 1
            if not (is_plain and before.scope == node.scope and len(readers[before]) == 1):
                break
            run.insert(0, before)
            if _fuse(run):
                gone.update(run[:-1])
                run = [node]
    graph.nodes = [node for node in graph.nodes if node not in gone]


def _fuse(run: list[GraphNode]) -> bool:
    """Make the last node do the whole run, if some op can."""
    ops, last = [node.op for node in run if node.op], run[-1]
    for kind in OPS.values():
        if (fields := kind.from_run(ops, run[0].inputs[0].shape)) is not None:
            last.op = kind.model_validate(fields)
            last.kind = kind.name
            last.inputs = run[0].inputs
            last.weights = {name: key for node in run for name, key in node.weights.items()}
            return True
    return False


def _grow_concatenations(graph: Graph) -> None:
    """cat(a, b, c) after cat(a, b) becomes cat(cat(a, b), c), in the module that computes c.

    So a layer that takes a list of all earlier results becomes a layer with one input.
    """
    earlier: dict[tuple[object, ...], GraphNode] = {}
    links: dict[GraphNode, None] = {}
    for node in graph.nodes:
        if node.kind == "concat":
            start = earlier.get((node.axis, *node.inputs[:-1]))
            earlier[node.axis, *node.inputs] = node
            if start:
                node.inputs = [start, node.inputs[-1]]
                links |= dict.fromkeys([start, node])
    for node in links:
        first, last = node.inputs[0], node.inputs[-1]
        node.scope = last.scope[: max(shared_depth(last, first), shared_depth(last, node)) + 1]


def _join_sums(graph: Graph) -> None:
    """(a + b) + c becomes one sum of three branches."""
    readers, gone = graph.readers(), set()
    for node in graph.nodes:
        inner = node.inputs[0]
        alone = len(readers[inner]) == 1 and inner.scope == node.scope
        if node.kind == inner.kind == "add" and alone:
            node.inputs = [*inner.inputs, *node.inputs[1:]]
            gone.add(inner)
    graph.nodes = [node for node in graph.nodes if node not in gone]
