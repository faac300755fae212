"""Whether two networks compute the same function from the same weights, in evaluation."""

from collections.abc import Hashable

from archspec.diagnostics import quote
from archspec.network.flow import Flow
from archspec.network.network import Network
from archspec.network.tree import Layer, Merge, Node, Residual


class _Numbering(Flow[int]):
    """Numbers each value by how it is computed. With one table, equal values get one number."""

    def __init__(self, network: Network, table: dict[Hashable, int]) -> None:
        super().__init__(network)
        self.table = table
        self.first_new: Node | None = None  # the first step that the table had not met
        inputs = list(network.inputs.values())
        self.run(lambda node: self._number(node, inputs.index(node), node.output))

    def layer(self, node: Layer, value: int) -> int:
        if node.op.random:
            return value
        call = node.op.call(node.input)
        arguments = [(a.name, a.value) for a in call.arguments if a.name not in node.op.tuning]
        weights = node.path if node.op.parameters(node.input) else None
        tied = [use.target.path for use in node.operands.values() if use.of_weights]
        operands = self.operands(node).items()
        return self._number(node, call.module, repr(arguments), weights, value, *operands, *tied)

    def merge(self, node: Merge, values: list[int]) -> int:
        scale = node.scale if isinstance(node, Residual) else 1
        return self._number(node, node.op.source(["a", "b"]), scale, *values)

    def _number(self, node: Node, *computation: Hashable) -> int:
        if computation not in self.table:
            self.first_new = self.first_new or node
        return self.table.setdefault(computation, len(self.table))


def difference(original: Network, other: Network) -> str | None:
    """Say where `other` computes something that `original` does not, or return None.

    Layers that are random only in training do not count, and nor do outputs that `other` lacks.
    """
    table: dict[Hashable, int] = {}
    before, after = _Numbering(original, table), _Numbering(other, table)
    expected = [before.at[node] for node in original.outputs.values()]
    main, *further = (after.at[node] for node in other.outputs.values())
    if main == expected[0] and set(further) <= set(before.at.values()):
        return None
    if (node := after.first_new) is None:
        return "it ends at another step"
    return f"the first step that differs is {quote(node.path or node.kind, 200)} ({node.kind})"
