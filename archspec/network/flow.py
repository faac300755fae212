"""Carries a value through the tree, the way a forward pass carries a tensor."""

from collections.abc import Callable

from archspec.network.network import Network
from archspec.network.tree import Layer, Merge, Node, Use


class Flow[T]:
    """A subclass says what a layer and a merge make of the value. `at` keeps each node's result."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.at: dict[Node, T] = {}

    def layer(self, node: Layer, value: T) -> T:
        raise NotImplementedError

    def merge(self, node: Merge, values: list[T]) -> T:
        raise NotImplementedError

    def run(self, start: Callable[[Node], T]) -> T:
        """`start` gives the value of each of the network's inputs."""
        values = {node: start(node) for node in self.network.inputs.values()}
        self.at.update(values)
        return self.through(self.network.root, next(iter(values.values())))

    def through(self, node: Node, value: T) -> T:
        if isinstance(node, Layer):
            value = self.layer(node, value)
        elif isinstance(node, Merge):
            value = self.merge(node, [self.through(branch, value) for branch in node.branches])
        elif isinstance(node, Use):
            value = self.at[node.target]
        else:
            for part in node.parts:
                value = self.through(part, value)
        self.at[node] = value
        return value

    def operands(self, node: Layer) -> dict[str, T]:
        """The values of the other steps whose results a layer reads, by its argument."""
        return {
            key: self.at[use.target] for key, use in node.operands.items() if not use.of_weights
        }
