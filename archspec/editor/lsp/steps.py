"""The steps that a file has written, each with the nodes that it has become."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from archspec.diagnostics import Position, Span
from archspec.editor.lsp.document import Document
from archspec.network import Input, Node, Repeat, Skipped
from archspec.ops import UNKNOWN, Shape, show
from archspec.ops.shapes import is_known


class WrittenStep(NamedTuple):
    callee: Span
    end: Position  # of its arguments
    nodes: list[Node]  # one for each time that it is built; a repeat is one


def written_steps(document: Document) -> list[WrittenStep]:
    """Return the file's steps that the network reaches, in the order of the text."""
    spec, root = document.analysis.spec, document.analysis.root
    if not (spec and spec.written and root):
        return []
    nodes: dict[Span, list[Node]] = defaultdict(list)
    pending = root.parts[::-1]
    while pending:
        node = pending.pop()
        pending += node.parts[::-1]
        if _is_a_step(node):
            nodes[node.span].append(node)

    steps = {}
    for value in spec.written.walk():
        if value.key in nodes:
            end = value.key.end if value.is_alias else value.span.end
            steps[value.key] = WrittenStep(value.key, end, nodes[value.key])
        if isinstance(value.data, str) and value.span in nodes:
            steps[value.span] = WrittenStep(value.span, value.span.end, nodes[value.span])
    return sorted(steps.values(), key=lambda step: step.callee.start)


def _is_a_step(node: Node) -> bool:
    """False for a branch, a repetition and the input of a `spec`, which share a step's span."""
    is_branch = node.kind == "sequence" and not node.arguments
    return not (is_branch or node.repetition is not None or isinstance(node, Input))


def built(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if not (node.has_failed or is_off(node))]


def is_off(node: Node) -> bool:
    return isinstance(node, Skipped) or (isinstance(node, Repeat) and not node.steps)


def shape_range(shapes: Sequence[Shape]) -> str:
    """Write shapes as one: `64×(7–56)×(7–56)`. Empty if an error has left every size unknown."""
    known = [shape for shape in shapes if is_known(shape)]
    if not known:
        partly_known = [shape for shape in shapes if any(size is not UNKNOWN for size in shape)]
        return show(partly_known[0]) if partly_known else ""
    if len(known) == 1:
        return show(known[0])
    ranks = dict.fromkeys(map(len, known))
    return " or ".join(_range([shape for shape in known if len(shape) == rank]) for rank in ranks)


def _range(shapes: list[Shape]) -> str:
    axes = ((min(sizes), max(sizes)) for sizes in zip(*shapes, strict=True))
    return "×".join(str(low) if low == high else f"({low}–{high})" for low, high in axes)
