"""The model as a tree of steps, with every value still concrete."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from archspec.ops import OPS, Shape

# The ways to write one value, the best first: ("half", "same", 1). None means leaving it out.
Cell = tuple[Any, ...]
# One argument across the instances of a block. None marks an instance where any value will do.
Column = list[Cell | None]

WIRES = ("use", "reuse")
_CONTAINER_DEFAULTS: dict[str, dict[str, Any]] = {"residual": {"scale": 1.0}, "concat": {"axis": 0}}


@dataclass(eq=False, repr=False)
class Step:
    kind: str
    input: Shape
    output: Shape
    arguments: dict[str, Cell] = field(default_factory=dict)
    parts: list[list["Step"]] = field(default_factory=list)  # a module's body, or the branches
    weights: dict[str, str] = field(default_factory=dict)  # their key for each of our tensors
    origin: str | None = None  # the path of its module in the original
    cls: type | None = None  # that module's class, unless it is a plain container
    name: str | None = None
    numbered: bool = False  # it gets its name by its position
    target: "Step | None" = None  # of a `use`, or whose size it takes
    pinned: bool = False  # its name has to be written, as when something refers to it
    is_call: bool = False  # of a block, which has taken over its parts

    @property
    def is_module(self) -> bool:
        """Whether its parts are a level of names."""
        return self.is_call or bool(self.parts and self.origin is not None)

    @property
    def is_repeat(self) -> bool:
        """Its one part then lists the repetitions."""
        return "repeat" in self.arguments

    def walk(self) -> Iterator["Step"]:
        yield self
        for part in self.parts:
            for step in part:
                yield from step.walk()

    def members(self) -> Iterator["Step"]:
        """What belongs to this module, looking through the containers that add no level."""
        for part in self.parts:
            for step in part:
                yield from step.members() if step.parts and not step.is_module else [step]


def weighted(steps: Iterable[Step]) -> list[Step]:
    """The layers with weights, at any depth."""
    return [inner for step in steps for inner in step.walk() if inner.weights]


def common(column: Iterable[Cell | None]) -> Cell | None:
    """The spellings that suit every cell: empty if they disagree, and None if there is no cell."""
    cells = [cell for cell in column if cell is not None]
    return tuple(v for v in cells[0] if all(v in cell for cell in cells)) if cells else None


def spelled(cell: Cell | None) -> Cell | None:
    """Without the choice of leaving the value out."""
    return cell and tuple(value for value in cell if value is not None)


def op_defaults(kind: str) -> dict[str, Any]:
    fields = OPS[kind].model_fields if kind in OPS else {}
    found = {name: field.default for name, field in fields.items() if not field.is_required()}
    return found | _CONTAINER_DEFAULTS.get(kind, {})
