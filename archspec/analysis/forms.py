"""Which nodes are built alike, whatever their input."""

from collections.abc import Hashable
from typing import Any

from archspec.network import Layer, Merge, Network, Node, Residual, Reuse, Use


def settings(node: Node) -> dict[str, Any]:
    """A node's own arguments, evaluated, without those that only the checker sets."""
    if isinstance(node, Layer):
        own = {name: value for name, value in vars(node.op).items() if name != "inplace"}
        return own | {name: use.target.path for name, use in node.operands.items()}
    if isinstance(node, Residual):
        return {"scale": node.scale}
    if isinstance(node, Merge):
        return dict(vars(node.op))
    return {"step": node.target.path} if isinstance(node, Use | Reuse) else {}


def forms(network: Network) -> dict[Node, int]:
    """A number for each node, the same for those with the same structure and arguments.

    Rates do not count, so that blocks whose stochastic depth grows are still alike.
    """
    numbers: dict[Hashable, int] = {}
    found: dict[Node, int] = {}
    ops: dict[int, str] = {}  # repetitions share their ops
    tapped = network.tapped

    def visit(node: Node) -> int:
        own: Any
        if isinstance(node, Layer):
            if id(node.op) not in ops:
                ops[id(node.op)] = _without_rates(node)
            own = ops[id(node.op)], *(use.target.span for use in node.operands.values())
        elif isinstance(node, Use | Reuse):
            own = node.target.span, node.target.output, *map(visit, node.children)
        else:
            own = type(node), *settings(node).values(), *map(visit, node.children)
        found[node] = numbers.setdefault((node.kind, own, node in tapped), len(numbers))
        return found[node]

    visit(network.root)
    return found


def _without_rates(layer: Layer) -> str:
    """Return the arguments as text. A float counts as a rate if the layer keeps its shape."""
    values = [value for name, value in settings(layer).items() if name not in layer.operands]
    resizes = layer.input != layer.output
    return repr([v for v in values if resizes or not isinstance(v, float)])
