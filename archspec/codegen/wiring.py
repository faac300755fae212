"""Which results and shared modules have to cross the borders of modules."""

from collections import defaultdict

from archspec.diagnostics import Span
from archspec.network import Network, Node, Residual, Reuse, Skipped, Use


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

        pending: list[Node] = [network.root]
        while pending:
            node = pending.pop()
            (skipped if isinstance(node, Skipped) else built).add(node.span)
            if isinstance(node, Use | Reuse):
                readers.append(node)
            elif isinstance(node, Residual) and node.scale != 1:
                self.scaled.add(node.span)
            for part in reversed(node.parts if not isinstance(node, Reuse) else []):
                self._parent[part] = node
                pending.append(part)
        self.optional = built & skipped  # steps that are switched on in some places only

        for reader in readers:
            around_reader, around_target = self._around(reader), self._around(reader.target)
            self.importers |= around_reader - around_target
            if isinstance(reader, Use):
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
