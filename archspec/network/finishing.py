"""Completes a tree: paths, totals, and which activations may work in place."""

from archspec.network.tree import Layer, Merge, Node, Reuse, Sequence, Skipped
from archspec.ops.shapes import UNKNOWN, is_known


def cut_after(node: Node, outputs: set[Node]) -> None:
    """Drop what follows the last output, as a backbone drops its head."""
    if isinstance(node, Sequence) and node not in outputs:
        while outputs.isdisjoint(node.steps[-1].walk()):
            node.steps.pop()
        cut_after(node.steps[-1], outputs)
        node.output = node.steps[-1].output


def finish(node: Node, tapped: set[Node], path: str = "", counted: bool = True) -> None:
    """`path` is that of the module around `node`. Reused weights are not `counted` again."""
    node.path = f"{path}.{node.name}".lstrip(".") if node.name else path
    if node.has_failed:
        node.parameters = node.macs = UNKNOWN
    elif isinstance(node, Layer):
        node.parameters *= counted
    elif isinstance(node, Reuse):
        _keep_input(node.target)  # what was spare where it first ran may not be here
        finish(node.again, tapped, node.target.path.rpartition(".")[0], counted=False)
        for ours, first in zip(node.again.walk(), node.target.walk(), strict=False):
            if isinstance(ours, Layer) and isinstance(first, Layer):
                ours.op = first.op
        node.macs = node.again.macs
    else:
        spare = False  # whether the value that flows here may be overwritten
        for part in node.parts:
            if not spare:
                _keep_input(part)
            finish(part, tapped, node.path, counted)
            spare = isinstance(node, Sequence) and _leaves_spare(part, spare, tapped)
        node.parameters = sum(part.parameters for part in node.parts)
        node.macs = sum(part.macs for part in node.parts)
        if isinstance(node, Merge):
            shapes = [branch.output for branch in node.branches]
            fits = all(map(is_known, [*shapes, node.output]))
            node.macs += node.op.macs(shapes) if fits else UNKNOWN


def _keep_input(node: Node) -> None:
    if isinstance(node, Layer) and vars(node.op).get("inplace"):
        node.op = node.op.model_copy(update={"inplace": False})


def _leaves_spare(node: Node, spare: bool, tapped: set[Node]) -> bool:
    if node in tapped:
        return False
    if isinstance(node, Layer):
        return node.op.storage == "own"
    if isinstance(node, Merge):
        return len(node.branches) > 1
    return spare and isinstance(node, Skipped)
