"""Everything that the reports say about a network, each piece worked out when it is asked for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from archspec.analysis.fields import Field, receptive_fields
from archspec.analysis.memory import Memory, Training, training_memory
from archspec.analysis.outline import Part, opened_to, outline, overview
from archspec.analysis.sizes import Pattern, fitting_sizes
from archspec.network import Merge, Network, Node, Residual
from archspec.report.wording import describe, with_count


class Row(NamedTuple):
    part: Part
    name: str
    lasts: tuple[bool, ...]  # at each level of the tree: whether this is the last entry

    @property
    def label(self) -> str:
        return with_count(self.name, self.part.times)

    @property
    def detail(self) -> str:
        """The step's description, without its kind if the name already gives that."""
        text, kind = ", ".join(describe(self.part)), self.part.node.kind
        if kind == "sequence" or re.fullmatch(rf"{re.escape(kind)}(_?\d+)?", self.name):
            return text.replace(f" {kind}", "", 1).removeprefix(kind).lstrip(", ")
        return text


class Timings(NamedTuple):
    """Measured times, in milliseconds."""

    nodes: dict[Node, float]
    total: float
    method: str  # how they were measured

    def of(self, part: Part) -> float | None:
        """None for a part that was not timed."""
        if not all(node in self.nodes for node in part.nodes):
            return None
        return sum(self.nodes[node] for node in part.nodes)


@dataclass
class Inspection:
    network: Network
    path: str | None = None  # of the one block to show
    depth: int | None = None
    training: Training = field(default_factory=Training)
    timings: Timings | None = None

    @cached_property
    def top(self) -> Part:
        return outline(self.network, self.path)

    @cached_property
    def fields(self) -> dict[Node, Field]:
        return receptive_fields(self.network)

    @cached_property
    def memory(self) -> Memory:
        return training_memory(self.network, self.training)

    @cached_property
    def sizes(self) -> list[Pattern] | None:
        return fitting_sizes(self.network, self.top.forms, self.fields)

    @cached_property
    def opened(self) -> set[Part]:
        """The parts whose children are shown."""
        return opened_to(self.top, self.depth) if self.depth else overview(self.top)

    @cached_property
    def rows(self) -> list[Row]:
        return list(rows_of(self.top, self.opened)) or [Row(self.top, self.top.name, (True,))]


def rows_of(parent: Part, opened: set[Part], lasts: tuple[bool, ...] = ()) -> Iterator[Row]:
    entries = list(_entries(parent))
    for number, (part, name) in enumerate(entries, 1):
        row = Row(part, name, (*lasts, number == len(entries)))
        yield row
        if part in opened or not part.name:
            yield from rows_of(part, opened, row.lasts)


def _entries(parent: Part) -> Iterator[tuple[Part, str]]:
    """Yield the parts that get a row directly under `parent`, each with the name to show."""
    for number, part in enumerate(parent.children, 1):
        if not (isinstance(parent.node, Merge) and part.is_list):
            yield part, part.name or part.node.kind
        elif isinstance(parent.node, Residual):
            if number == 1:  # the layers are the residual's own
                yield from _entries(part)
            elif part.children:
                yield part, "shortcut"
        elif len(part.children) == 1:
            yield from _entries(part)
        else:
            yield part, f"branch {number}" if part.children else "identity"
