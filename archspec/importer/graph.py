"""A traced model as a flat graph of our ops and merges."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from archspec.ops import Op, Shape


class ModuleCall(NamedTuple):
    """One call of a module."""

    path: str
    call: str  # tells calls of one module apart; empty for a ModuleList, which nobody calls
    cls: type | None  # None for a plain container


@dataclass(eq=False, repr=False)
class GraphNode:
    kind: str  # an op's name, "input", "concat", "add" or "multiply"
    inputs: list["GraphNode"]  # an op's second is the one whose size it takes
    shape: Shape
    scope: tuple[ModuleCall, ...] = ()  # the outermost module first
    op: Op | None = None
    axis: int = 0
    weights: dict[str, str] = field(default_factory=dict)  # their key for each of our tensors


@dataclass
class Graph:
    inputs: dict[str, GraphNode]
    nodes: list[GraphNode]  # in the order that they run
    outputs: list[GraphNode]

    def readers(self) -> dict[GraphNode, list[GraphNode | None]]:
        """Return the nodes that read each node's result. None stands for the model's caller."""
        found: dict[GraphNode, list[GraphNode | None]] = {
            n: [] for n in (*self.inputs.values(), *self.nodes)
        }
        for node in self.nodes:
            for source in node.inputs:
                found[source].append(node)
        for node in self.outputs:
            found[node].append(None)
        return found


def shared_depth(a: GraphNode, b: GraphNode) -> int:
    """How many modules are around both."""
    return sum(ours == theirs for ours, theirs in zip(a.scope, b.scope, strict=False))


def home(keys: Iterable[str]) -> str:
    """The path of the innermost module that holds all these tensors."""
    levels = zip(*(key.split(".")[:-1] for key in keys), strict=False)
    return ".".join(names[0] for names in takewhile(lambda names: len({*names}) == 1, levels))
