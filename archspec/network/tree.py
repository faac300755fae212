"""The nodes of the checked tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from operator import attrgetter
from typing import Any, Self

from archspec.diagnostics import Span
from archspec.network.patching.places import Place
from archspec.ops import MergeOp, Op, Shape
from archspec.ops.merges import Add
from archspec.spec import BlockDefinition, Spec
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
    name_follows_place: bool = False  # if so, adding or removing an earlier step renames it
    repetition: int | None = None  # its `$i`, which is not its name if `when` left some out
    place: Place | None = None  # only in a network with patches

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

    @property
    def has_failed(self) -> bool:
        """Whether an error kept its step from being built. Only a partial tree has such nodes."""
        return self.kind == "?"

    @property
    def own_macs(self) -> int:
        """The MACs that are not its children's: those of a layer, or of a matrix product."""
        return self.macs - sum(child.macs for child in self.children)

    @property
    def wires(self) -> list["Use | Reuse"]:
        """This node's own references to earlier nodes, without those of its children."""
        return []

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
        copies[self] = new = type(self)(*_common_fields(self), **self.copy_own_fields(copies))
        return new

    def copy_own_fields(self, copies: dict["Node", "Node"]) -> dict[str, Any]:
        """Return the copy's values for the fields that a subclass adds to `Node`."""
        return {}

    def __repr__(self) -> str:
        return f"<{self.kind} {self.path} {self.input} → {self.output}>"


_common_fields = attrgetter(*Node.__dataclass_fields__)


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Layer(Node):
    op: Op
    operands: dict[str, "Use"] = field(default_factory=dict)  # the other steps that it reads

    @property
    def wires(self) -> list["Use | Reuse"]:
        return list(self.operands.values())

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        operands = self.operands and {key: use.copy(copies) for key, use in self.operands.items()}
        return {"op": self.op, "operands": operands}


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Sequence(Node):
    steps: list[Node]

    @property
    def children(self) -> list[Node]:
        return [step for step in self.steps if not isinstance(step, Skipped)]

    @property
    def parts(self) -> list[Node]:
        return self.steps

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return {"steps": [step.copy(copies) for step in self.steps]}


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Block(Sequence):
    """A call of a block, or the network as a whole."""

    params: dict[str, Any]
    definition: BlockDefinition | None = None

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        own = {"params": self.params, "definition": self.definition}
        return Sequence.copy_own_fields(self, copies) | own


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Embedded(Block):
    """A whole spec as a step. Its kind is the spec's name, and its `params` are the spec's."""

    spec: Spec

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return Block.copy_own_fields(self, copies) | {"spec": self.spec}


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Repeat(Sequence):
    """Its steps are the repetitions, and its kind is theirs. Patches may add other steps."""

    @property
    def is_regular(self) -> bool:
        """Whether its steps are just the modules 0, 1, 2 and so on, as they are without patches."""
        return all(step.is_module and step.name == str(n) for n, step in enumerate(self.steps))


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Merge(Node):
    """Branches that get one input, and the op that joins them. An empty branch is the identity."""

    branches: list[Sequence]
    op: MergeOp = field(default_factory=Add)

    @property
    def axis(self) -> int:
        """The axis that the op joins on, or 0 if the op has no `axis`."""
        return int(vars(self.op).get("axis", 0))

    @property
    def children(self) -> list[Node]:
        return list(self.branches)

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return {"branches": [branch.copy(copies) for branch in self.branches], "op": self.op}


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Residual(Merge):
    """Its two branches are the layers and the shortcut."""

    scale: float = 1.0

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return Merge.copy_own_fields(self, copies) | {"scale": self.scale}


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


class Removed(Skipped):
    """A step that a patch took out."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Use(Wire):
    """Puts out the result of an earlier node or, as the operand of a layer, perhaps its weights."""

    target: Node
    of_weights: bool = False

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return {"target": copies.get(self.target, self.target), "of_weights": self.of_weights}

    @property
    def wires(self) -> list["Use | Reuse"]:
        return [self]


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Reuse(Wire):
    """Runs an earlier module again. `again` has its paths, this run's shapes, and no parameters."""

    target: Node
    again: Node

    def copy_own_fields(self, copies: dict[Node, Node]) -> dict[str, Any]:
        return {"target": copies.get(self.target, self.target), "again": self.again.copy(copies)}

    @property
    def children(self) -> list[Node]:
        return [self.again]

    @property
    def wires(self) -> list["Use | Reuse"]:
        return [self]
