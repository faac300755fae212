"""The tree as reports show it: repetitions that are alike are folded into one part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from archspec.analysis.forms import forms
from archspec.diagnostics import ArchspecError, Source, Span, quote
from archspec.network import Layer, Network, Node, Repeat, Reuse, Sequence, Skipped
from archspec.network.naming import descend

_FEW_PARTS = 14  # an overview opens whole levels while it stays this short
_MANY_PARTS = 40  # and opens a part that is most of the network while it stays this short


@dataclass(frozen=True, eq=False)
class Part:
    """One step, or the same step of several repetitions. Its costs are those of them all."""

    nodes: list[Node]
    forms: dict[Node, int]
    name: str  # empty for a container that adds no level
    path: str
    count: int = 1  # how many times it runs in a row

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def place(self) -> str:
        """Its path, with the range of a run: `layer1.1–2`."""
        outer = self.path.rpartition(".")[0]
        return f"{outer}.{self.name}" if outer and "–" in self.name else self.path or self.name

    @property
    def ends(self) -> list[Node]:
        """The last node of each run, whose result is what flows on."""
        return self.nodes[self.count - 1 :: self.count]

    @property
    def times(self) -> int:
        """As `count`, but also for a repeat whose repetitions differ."""
        return len(self.node.steps) if isinstance(self.node, Repeat) else self.count

    @cached_property
    def parameters(self) -> int:
        return sum(node.parameters for node in self.nodes)

    @cached_property
    def macs(self) -> int:
        return sum(node.macs for node in self.nodes)

    @cached_property
    def layers(self) -> int:
        return len(self.nodes) * sum(isinstance(node, Layer) for node in self.node.walk())

    @cached_property
    def children(self) -> list["Part"]:
        if isinstance(self.node, Reuse):
            return []
        if isinstance(self.node, Repeat):
            return list(self._runs())
        peers = zip(*(node.children for node in self.nodes), strict=True)
        parts = [_fold(list(nodes), self.forms) for nodes in peers]
        if not isinstance(self.node, Sequence):
            return parts
        return [step for part in parts for step in (part.children if part.is_list else [part])]

    @property
    def is_list(self) -> bool:
        """Whether it is steps in order and no more: a branch or a nested list, without a name."""
        return not self.name and type(self.node) is Sequence

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def members(self) -> Iterator["Part"]:
        """The parts one level down, looking through containers that add no level."""
        for child in self.children:
            yield from child.members() if child.children and not child.name else [child]

    def _runs(self) -> Iterator["Part"]:
        peers = zip(*(node.children for node in self.nodes), strict=True)
        for _, alike in groupby(peers, key=lambda nodes: self.forms[nodes[0]]):
            run = list(alike)
            first, last = run[0][0], run[-1][0]
            name = f"{first.name}" if first is last else f"{first.name}–{last.name}"
            nodes = [node for own in zip(*run, strict=True) for node in own]
            yield Part(nodes, self.forms, name, first.path, len(run))


def _fold(nodes: list[Node], forms: dict[Node, int]) -> Part:
    part = Part(nodes, forms, nodes[0].name or "", nodes[0].path)
    if isinstance(part.node, Repeat) and len(part.children) == 1:
        return replace(part.children[0], name=part.name, path=part.path)
    return part


def outline(network: Network, path: str | None = None) -> Part:
    """The whole network, or the step at a dotted path."""
    node = network.root
    if not path:
        return Part([node], forms(network), network.name, "")
    found = descend(node, path.split("."), Span(Source("PATH", path), width=len(path)))
    if isinstance(found, Skipped):
        raise ArchspecError(f"{quote(path)} is switched off, so there is nothing to show")
    return replace(_fold([found], forms(network)), name=found.path)


def opened_to(top: Part, depth: int) -> set[Part]:
    """The parts to open, so that `depth` levels of names show."""
    opened, level = set(), [top]
    while level and depth > 0:
        opened.update(level)
        level = [member for part in level for member in part.members() if member.children]
        depth -= 1
    return opened


def overview(top: Part) -> set[Part]:
    """The parts to open, so that the stages show and fit on a screen."""
    opened, shown = {top}, list(top.members())
    while closed := [part for part in shown if part.children and part not in opened]:
        # A `features` that holds nearly everything is no stage, but a folded repeat is one.
        most = [part for part in closed if part.count == 1 and part.layers > 0.6 * top.layers]
        inner = [member for part in most or closed for member in part.members()]
        if len(shown) + len(inner) > (_MANY_PARTS if most else _FEW_PARTS):
            break
        opened.update(most or closed)
        shown += inner
    return opened
