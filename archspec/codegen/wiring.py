"""Which results and shared modules have to cross the borders of modules."""

from collections import defaultdict

from archspec.diagnostics import Span
from archspec.network import Layer, Network, Node, Residual, Reuse, Sequence, Skipped, Use


class Wiring:
    def __init__(self, network: Network) -> None:
        self.tapped = network.tapped
        self.exports: dict[Node, list[Node]] = defaultdict(list)  # returned after its own result
        self.importers: set[Node] = set()
        self.scaled: set[Span] = set()  # residuals whose scale is not always 1
        self._parent: dict[Node, Node] = {}
        readers: list[Use | Reuse] = []
        built: set[Span] = set()
        skipped: set[Span] = set()
        kinds: dict[Span, set[type[Node]]] = defaultdict(set)

        pending: list[Node] = [network.root]
        while pending:
            node = pending.pop()
            (skipped if isinstance(node, Skipped) else built).add(node.span)
            if node.name is None and node.arguments.keys() == {"layers"}:
                kinds[node.span].add(type(node))
            readers += node.wires
            if isinstance(node, Layer):
                self._parent |= dict.fromkeys(node.wires, node)
            elif isinstance(node, Residual) and node.scale != 1:
                self.scaled.add(node.span)
            for part in reversed(node.parts if not isinstance(node, Reuse) else []):
                self._parent[part] = node
                pending.append(part)
        self.optional = built & skipped  # steps that are switched on in some places only
        # Steps that a parameter makes a residual in some places, and a sequence in others.
        self.switched = {span for span, found in kinds.items() if found >= {Residual, Sequence}}

        for reader in readers:
            around_reader, around_target = self._around(reader), self._around(reader.target)
            self.importers |= around_reader - around_target
            if isinstance(reader, Use) and not reader.of_weights:
                self._export(reader.target, around_target - around_reader)
        for output in network.outputs.values():
            self._export(output, self._around(output) - {network.root})

    def _around(self, node: Node) -> set[Node]:
        found = set()
        while node in self._parent:
            found.add(node := self._parent[node])
        return found

    def _export(self, target: Node, modules: set[Node]) -> None:
        for module in modules:
            if target not in self.exports[module]:
                self.exports[module].append(target)

    def is_sealed(self, node: Node) -> bool:
        """Whether it takes one tensor and gives one."""
        return node not in self.importers and not self.exports.get(node)

    def is_switched(self, node: Node) -> bool:
        return node.span in self.switched and "layers" in node.arguments and node.name is None

    def runs_in_order(self, node: Sequence) -> bool:
        """Whether nn.Sequential's own numbering and `forward` serve for it."""
        return (
            self.is_sealed(node)
            and all(
                step.is_module and step.name == str(number) and self.is_sealed(step)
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
