"""What a pass returns: the new tree, a map for the weights, and how parts of it are to be run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from archspec.network import Layer, Network, Node
from archspec.ops import Argument, Call, Op, Shape

type State = Mapping[str, Any]  # tensors by their keys


class Stretch(NamedTuple):
    """A module, or some repetitions of a repeat, that runs again in the backward pass."""

    path: str
    repetitions: range | None  # None for the whole module
    layers: frozenset[str]  # the paths of all that it runs, reused layers included


@dataclass(frozen=True)
class Rewrite:
    network: Network
    replaced: frozenset[str] = frozenset()  # the paths of the layers that have a new op
    # From the old state_dict to the tensors that change. The others keep their keys and values.
    convert: Callable[[State], State] = field(default=lambda _state: {})
    recomputed: tuple[Stretch, ...] = ()
    contiguous: frozenset[str] = frozenset()  # layers that must not see channels-last tensors
    in_fp32: frozenset[str] = frozenset()  # layers that are left out of mixed precision
    dense_gradients: frozenset[str] = frozenset()  # layers whose gradient is copied if it has gaps
    logarithms: frozenset[str] = frozenset()  # outputs that are returned as their logarithm

    @classmethod
    def replacing(cls, network: Network, ops: Mapping[str, Op], **others: Any) -> "Rewrite":
        """Give the layers at these paths new ops, in a copy. Shapes and costs stay as they were."""
        if not ops:
            return cls(network, **others)
        copies: dict[Node, Node] = {}
        root = network.root.copy(copies)
        for node in copies.values():
            if isinstance(node, Layer) and node.path in ops:
                node.op = ops[node.path]
        outputs = {name: copies[node] for name, node in network.outputs.items()}
        return cls(replace(network, root=root, outputs=outputs), frozenset(ops), **others)


type Pass = Callable[[Network], Rewrite]


class Substitute(Op):
    """An op that only a pass can place: a class of `archspec.runtime.substitutes`."""

    module: str
    arguments: dict[str, Any]

    def call(self, shape: Shape) -> Call:
        arguments = tuple(Argument(name, value) for name, value in self.arguments.items())
        imported = f"from archspec.runtime.substitutes import {self.module}"
        return Call(self.module, arguments, helpers=(imported,))
