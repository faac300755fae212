"""The model as a tree of steps, with every value still concrete."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from archspec.importer.spellings import Spellings
from archspec.ops import OPS, Shape

WIRES = ("use", "reuse")
_CONTAINER_DEFAULTS: dict[str, dict[str, Any]] = {"residual": {"scale": 1.0}, "concat": {"axis": 0}}


class Progression(NamedTuple):
    """How an argument changes within a repeat. Its value after the first is in `arguments`."""

    first: Spellings | None
    slope: Spellings | None  # what each repetition adds
    is_irregular: bool  # it follows no such rule
    values: tuple[object, ...]  # one for each repetition, up to the last change


@dataclass(eq=False, repr=False)
class TracedStep:
    kind: str
    input: Shape
    output: Shape
    arguments: dict[str, Spellings] = field(default_factory=dict)
    parts: list[list["TracedStep"]] = field(default_factory=list)  # a body, or the branches
    weights: dict[str, str] = field(default_factory=dict)  # their key for each of our tensors
    origin: str | None = None  # the path of its module in the original
    cls: type | None = None  # that module's class, unless it is a plain container
    name: str | None = None
    numbered: bool = False  # it gets its name by its position
    target: "TracedStep | None" = None  # of a `use`, or whose size it takes
    pinned: bool = False  # its name has to be written, as when something refers to it
    is_call: bool = False  # of a block, which has taken over its parts
    progressions: dict[str, Progression] = field(default_factory=dict)  # of a repeat's arguments

    @property
    def is_module(self) -> bool:
        """Whether its parts are a level of names."""
        return self.is_call or bool(self.parts and self.origin is not None)

    @property
    def is_repeat(self) -> bool:
        """Whether this is a repeat, whose only part lists the repetitions."""
        return "repeat" in self.arguments

    def walk(self) -> Iterator["TracedStep"]:
        yield self
        for part in self.parts:
            for step in part:
                yield from step.walk()

    def members(self) -> Iterator["TracedStep"]:
        """What belongs to this module, looking through the containers that add no level."""
        for part in self.parts:
            for step in part:
                yield from step.members() if step.parts and not step.is_module else [step]


def weighted(steps: Iterable[TracedStep]) -> list[TracedStep]:
    """The layers with weights, at any depth."""
    return [inner for step in steps for inner in step.walk() if inner.weights]


def op_defaults(kind: str) -> dict[str, Any]:
    fields = OPS[kind].model_fields if kind in OPS else {}
    found = {name: field.default for name, field in fields.items() if not field.is_required()}
    return found | _CONTAINER_DEFAULTS.get(kind, {})
