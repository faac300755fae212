"""The nodes of the checked tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, Self

from archspec.diagnostics import Span
from archspec.ops import Op, Shape
from archspec.syntax import Value


@dataclass(slots=True, eq=False, repr=False)
class Node:
    kind: str  # the name of its op, block or container
    span: Span
    input: Shape
    output: Shape
    arguments: dict[str, Value] = field(default_factory=dict)  # as written, defaults included
    name: str | None = None  # None for a container that adds no level
    path: str = ""  # in the state_dict; without a name, that of the module around it
    parameters: int = 0
    macs: int = 0
    name_follows_place: bool = False  # so it changes when an earlier step comes or goes
    repetition: int | None = None  # its `$i`, which is not its name if `when` left some out

    @property
    def children(self) -> list["Node"]:
        return []

    @property
    def parts(self) -> list["Node"]:
        """The children, with the steps that were switched off."""
        return self.children

    @property
    def is_module(self) -> bool:
        return self.name is not None

    def walk(self) -> Iterator["Node"]:
        """This node and all within it, in the order that they run."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children[::-1]

    def count_outputs(self) -> int:
        """How many values the layers within it put out, for one sample."""
        return sum(prod(node.output) for node in self.walk() if isinstance(node, Layer))

    def members(self) -> Iterator["Node"]:
        """What belongs to this module, looking through the containers that add no level."""
        for node in self.parts:
            if node.name is None and type(node) in (Sequence, Merge, Residual):
                yield from node.members()
            else:
                yield node

    def copy(self, copies: dict["Node", "Node"]) -> Self:
        """A copy of this node and all within it, each entered in `copies`."""
        copies[self] = new = object.__new__(type(self))
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            if name in ("steps", "branches"):
                value = [part.copy(copies) for part in value]
            elif name == "again":
                value = value.copy(copies)
            elif name == "target":
                value = copies.get(value, value)
            setattr(new, name, value)
        return new

    def __repr__(self) -> str:
        return f"<{self.kind} {self.path} {self.input} → {self.output}>"


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Layer(Node):
    op: Op


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Sequence(Node):
    steps: list[Node]

    @property
    def children(self) -> list[Node]:
        return [step for step in self.steps if not isinstance(step, Skipped)]

    @property
    def parts(self) -> list[Node]:
        return self.steps


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Block(Sequence):
    """A call of a block, or the network as a whole."""

    params: dict[str, Any]


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Repeat(Sequence):
    """Its steps are the repetitions, and its kind is theirs."""


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Merge(Node):
    """A `concat`, `add` or `multiply`. A branch with no steps is the identity."""

    branches: list[Sequence]
    axis: int = 0

    @property
    def children(self) -> list[Node]:
        return list(self.branches)


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Residual(Merge):
    """Its two branches are the layers and the shortcut."""

    scale: float = 1.0


class Wire(Node):
    """A node that is no module of its own, even with a name."""

    __slots__ = ()

    @property
    def is_module(self) -> bool:
        return False


class Input(Wire):
    __slots__ = ()


class Skipped(Wire):
    """A step that `when` switched off, or a `project` that was not needed."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Use(Wire):
    """Puts out the result of an earlier node."""

    target: Node


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Reuse(Wire):
    """Runs an earlier module again. `again` has its paths, this run's shapes, and no parameters."""

    target: Node
    again: Node

    @property
    def children(self) -> list[Node]:
        return [self.again]
