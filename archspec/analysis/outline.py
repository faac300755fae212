"""The tree as reports show it: repetitions that are alike are folded into one part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from archspec.analysis.forms import forms
from archspec.diagnostics import ArchspecError, Source, Span, quote
from archspec.network import Block, Layer, Network, Node, Repeat, Reuse, Sequence, Skipped
from archspec.network.naming import descend

_FEW_PARTS = 14  # an overview opens whole levels while it stays this short
_MANY_PARTS = 60  # and opens a part that is most of the network while it stays this short


@dataclass(frozen=True, eq=False)
class Part:
    """One step, or the same step of several repetitions. Its costs are those of them all."""

    nodes: list[Node]
    forms: dict[Node, int]
    name: str  # empty for a container that adds no level
    path: str
    count: int = 1  # how many times it runs in a row
    repeats: tuple[Node, ...] = ()  # the repeats that were folded into this part

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def place(self) -> str:
        """Its path, with the range of a run: `layer1.1–2`."""
        outer = self.path.rpartition(".")[0]
        if outer and "–" in self.name:
            return f"{outer}.{self.name}"
        return self.path or self.name

    @property
    def ends(self) -> list[Node]:
        """The last node of each run, whose result is what flows on."""
        return self.nodes[self.count - 1 :: self.count]

    @property
    def times(self) -> int:
        """As `count`, but also for a repeat whose repetitions differ."""
        if not isinstance(self.node, Repeat):
            return self.count
        return sum(step.repetition is not None for step in self.node.steps)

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
        peers = zip(*(node.children for node in self.nodes), strict=True)
        parts = [self._run(list(alike)) for _, alike in groupby(peers, key=self._folding_key)]
        if not isinstance(self.node, Sequence):
            return parts
        return [step for part in parts for step in (part.children if part.is_list else [part])]

    @property
    def is_list(self) -> bool:
        """Whether this is a bare list of steps without a name: a branch or a nested list."""
        return not self.name and type(self.node) is Sequence

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def members(self) -> Iterator["Part"]:
        """The parts one level down, looking through containers that add no level."""
        for child in self.children:
            adds_nothing = child.children and not (child.name or child.node.own_macs)
            yield from child.members() if adds_nothing else [child]

    def _folding_key(self, peers: tuple[Node, ...]) -> object:
        """Return the key by which neighbours fold. Only repetitions and numbered blocks do."""
        node = peers[0]
        numbered = isinstance(node, Block) and (node.name or "").isdigit()
        return self.forms[node] if numbered or isinstance(self.node, Repeat) else node

    def _run(self, run: list[tuple[Node, ...]]) -> "Part":
        nodes = [node for own in zip(*run, strict=True) for node in own]
        if len(run) == 1:
            return _fold(nodes, self.forms)
        first, last = run[0][0], run[-1][0]
        return Part(nodes, self.forms, f"{first.name}–{last.name}", first.path, len(run))


def _fold(nodes: list[Node], forms: dict[Node, int]) -> Part:
    part = Part(nodes, forms, nodes[0].name or "", nodes[0].path)
    if isinstance(part.node, Repeat) and len(part.children) == 1:
        return replace(part.children[0], name=part.name, path=part.path, repeats=tuple(nodes))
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
    opened = set()
    level = [top]
    while level and depth > 0:
        opened.update(level)
        level = [member for part in level for member in part.members() if member.children]
        depth -= 1
    return opened


def _is_most(part: Part, top: Part) -> bool:
    """Whether the part holds too many of the layers to be a stage, as a `features` does."""
    share = 0.5 if part.times == 1 else 0.9  # a long repeat usually is a stage
    return part.count == 1 and part.layers > top.layers * share


def overview(top: Part) -> set[Part]:
    """The parts to open, so that the stages show and fit on a screen."""
    opened = {top}
    shown = list(top.members())
    while closed := [part for part in shown if part.children and part not in opened]:
        most = [part for part in closed if _is_most(part, top)]
        inner = [member for part in most or closed for member in part.members()]
        if len(shown) + len(inner) > (_MANY_PARTS if most else _FEW_PARTS):
            break
        opened.update(most or closed)
        shown += inner
    return opened
