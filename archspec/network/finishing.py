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
    """Set the paths and totals in `node`, and turn `inplace` off wherever it is unsafe.

    `tapped` holds the nodes whose results are read again. `path` is that of the module around
    `node`. `counted` is false within a `reuse`, whose parameters have been counted already.
    """
    node.path = f"{path}.{node.name}".lstrip(".") if node.name else path
    if node.has_failed:
        node.parameters = node.macs = UNKNOWN
    elif isinstance(node, Layer):
        if not counted:
            node.parameters *= 0  # not `= 0`, so that UNKNOWN stays unknown
    elif isinstance(node, Reuse):
        _disable_inplace(node.target)  # its input here may be needed again
        finish(node.again, tapped, node.target.path.rpartition(".")[0], counted=False)
        for ours, first in zip(node.again.walk(), node.target.walk(), strict=False):
            if isinstance(ours, Layer) and isinstance(first, Layer):
                ours.op = first.op
        node.macs = node.again.macs
    else:
        may_overwrite = False  # the value that flows into the next part
        for part in node.parts:
            if not may_overwrite:
                _disable_inplace(part)
            finish(part, tapped, node.path, counted)
            if isinstance(node, Sequence):
                may_overwrite = _may_overwrite_output(part, may_overwrite, tapped)
        node.parameters = sum(part.parameters for part in node.parts)
        node.macs = sum(part.macs for part in node.parts)
        if isinstance(node, Merge):
            shapes = [branch.output for branch in node.branches]
            fits = all(map(is_known, [*shapes, node.output]))
            node.macs += node.op.macs(shapes) if fits else UNKNOWN


def _disable_inplace(node: Node) -> None:
    if isinstance(node, Layer) and vars(node.op).get("inplace"):
        node.op = node.op.model_copy(update={"inplace": False})


def _may_overwrite_output(node: Node, may_overwrite_input: bool, tapped: set[Node]) -> bool:
    if node in tapped:
        return False
    if isinstance(node, Layer):
        return node.op.storage == "own"
    if isinstance(node, Merge):
        return len(node.branches) > 1
    return may_overwrite_input and isinstance(node, Skipped)
