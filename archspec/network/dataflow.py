"""Which layer reads the result of which, through every container, `use` and `reuse`."""

from collections import defaultdict

from archspec.network.flow import Flow
from archspec.network.network import Network
from archspec.network.tree import Layer, Merge, Node, Use


class Dataflow(Flow[Node]):
    """The network as a graph of inputs, layers and merges. `at` gives each node's producer.

    A layer's first source is its input, and any others are its operands.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.sources: dict[Node, list[Node]] = defaultdict(list)
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        self.run(lambda node: node)
        self.outputs = {name: self.at[node] for name, node in network.outputs.items()}

    def layer(self, node: Layer, value: Node) -> Node:
        marks = node.op.operands()
        others = [source for key, source in self.operands(node).items() if marks[key].values]
        return self._connect(node, [value, *others])

    def merge(self, node: Merge, values: list[Node]) -> Node:
        return values[0] if len(values) == 1 else self._connect(node, values)

    def upstream(self, ends: list[Node]) -> set[Node]:
        """Return `ends`, and every node whose values or weights they depend on."""
        found, pending = set(), list(ends)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += [
                    wire.target for wire in node.wires if isinstance(wire, Use) and wire.of_weights
                ]
                if not isinstance(node, Layer) or node.op.reads_input:
                    pending += self.sources[node]
        return found

    def _connect(self, node: Node, sources: list[Node]) -> Node:
        self.sources[node] = sources
        for source in sources:
            self.readers[source].append(node)
        return node
