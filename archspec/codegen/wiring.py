"""Which results and shared modules have to cross the borders of modules."""

from collections import defaultdict

from archspec.network import Layer, Network, Node, Residual, Reuse, Sequence, Skipped, Use


class Wiring:
    def __init__(self, network: Network) -> None:
        self.tapped = network.tapped
        self.exports: dict[Node, list[Node]] = defaultdict(list)  # returned after its own result
        self.importers: set[Node] = set()  # modules that take more than their input
        self._parent: dict[Node, Node] = {}
        nodes = self._find_parents(network.root)

        for reader in (wire for node in nodes for wire in node.wires):
            around_reader, around_target = self._ancestors(reader), self._ancestors(reader.target)
            self.importers |= around_reader - around_target
            if isinstance(reader, Use) and not reader.of_weights:
                self._export(reader.target, around_target - around_reader)
        for output in network.outputs.values():
            self._export(output, self._ancestors(output) - {network.root})

        # The rest are steps of the spec, by their spans, that differ from one place to another.
        built = {node.span for node in nodes if not isinstance(node, Skipped)}
        self.conditional = built & {node.span for node in nodes if isinstance(node, Skipped)}
        self.scaled = {n.span for n in nodes if isinstance(n, Residual) and n.scale != 1}
        plain = [n for n in nodes if n.name is None and n.arguments.keys() == {"layers"}]
        residuals = {node.span for node in plain if type(node) is Residual}
        self._switched = residuals & {node.span for node in plain if type(node) is Sequence}

    def _find_parents(self, root: Node) -> list[Node]:
        """Return the nodes in order, with those that are switched off and without reused ones."""
        nodes, pending = [], [root]
        while pending:
            nodes.append(node := pending.pop())
            if isinstance(node, Layer):
                self._parent |= dict.fromkeys(node.wires, node)
            if not isinstance(node, Reuse):
                self._parent |= dict.fromkeys(node.parts, node)
                pending += reversed(node.parts)
        return nodes

    def _ancestors(self, node: Node) -> set[Node]:
        found = set()
        while node in self._parent:
            node = self._parent[node]
            found.add(node)
        return found

    def _export(self, target: Node, modules: set[Node]) -> None:
        for module in modules:
            if target not in self.exports[module]:
                self.exports[module].append(target)

    def is_self_contained(self, node: Node) -> bool:
        """Whether the node takes one tensor and gives one."""
        return node not in self.importers and not self.exports.get(node)

    def is_switched(self, node: Node) -> bool:
        """Whether a parameter makes the step a residual in some places, a sequence in others."""
        return node.span in self._switched and "layers" in node.arguments and node.name is None

    def runs_in_order(self, node: Sequence) -> bool:
        """Whether nn.Sequential's own numbering and `forward` serve for the sequence."""
        return (
            self.is_self_contained(node)
            and all(
                step.is_module and step.name == str(number) and self.is_self_contained(step)
                for number, step in enumerate(flattened(node))
            )
            and self.tapped.isdisjoint(node.members())
        )


def flattened(node: Node) -> list[Node]:
    """The steps of a sequence, looking through inner ones that add no level."""
    return [
        step
        for child in node.children
        for step in (flattened(child) if type(child) is Sequence and not child.name else [child])
    ]
