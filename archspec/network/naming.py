"""Names, as handwritten PyTorch would give them, and finding an earlier step by its name."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from archspec.diagnostics import Note, Span, closest, fault, quote, suggest
from archspec.network.patching.places import Place
from archspec.network.tree import Node, Reuse, Skipped, Wire
from archspec.spec.steps import CONTAINERS


def name_members(module: Node, numbered: bool, place: Place | None = None) -> None:
    """Name what is unnamed in a module: 0, 1, ... or else conv, conv_1, ...

    Under patches, the module has a `place`. Its steps then keep the names that they had, and one
    that a patch brings gets no number, nor a name that another step ever had.
    """
    members = list(module.members())
    if place:
        _require_distinct(members)
    taken = {node.name for node in members if not isinstance(node, Skipped)}
    if place:
        taken |= place.member_names
    counts: dict[str, int] = defaultdict(int)

    def stem(node: Node) -> str:
        """Return the word that its name starts with, or "" if it gets a bare number."""
        own = node.place
        is_brought = place and own and own.hidden_from != place.hidden_from
        if numbered and not is_brought:
            return ""
        return own.original.kind if own and own.original else node.kind  # a failed one has no kind

    def next_name(kind: str) -> str:
        while True:
            count = counts[kind]
            if not kind:
                name = str(count)
            elif count == 0:
                name = kind
            else:
                name = f"{kind}_{count}"
            if name not in taken:
                return name
            counts[kind] += 1

    for node in members:
        if node.name is None and not isinstance(node, Wire):
            node.name = next_name(stem(node))
            node.name_follows_place = True
            taken.add(node.name)
    if numbered:
        return
    # A step that is switched off takes no name from another, but generated source can show it
    # as an optional attribute if the name that it would have had is still free.
    later = set()
    for node in reversed(members):
        if isinstance(node, Skipped) and node.name is None and node.kind not in CONTAINERS:
            node.name = None if node.kind in later else next_name(node.kind)
        later.add(node.kind)


def _require_distinct(members: list[Node]) -> None:
    """A patch may bring a name that another step has kept."""
    named: dict[str, Node] = {}
    for node in sorted(members, key=lambda node: not node.name_follows_place):
        if node.name is None or isinstance(node, Skipped):
            continue
        if (first := named.setdefault(node.name, node)) is not node and first.name_follows_place:
            raise fault(
                "duplicate-name",
                f"two steps of one module are named {quote(node.name)}",
                node.arguments["name"].span if "name" in node.arguments else node.span,
                Note("this has that name already", first.span),
            )


class Directory:
    """The named steps that have finished, in each module that is still open."""

    def __init__(self, outermost: dict[str, Node]) -> None:
        self.levels = [dict(outermost)]
        self.repeats: dict[tuple[int, str], Node] = {}  # still running, by their level and name

    @contextmanager
    def level(self) -> Iterator[None]:
        self.levels.append({})
        try:
            yield
        finally:
            self.levels.pop()

    def open(self, repeat: Node, name: str) -> None:
        """Let a repetition read the earlier ones, as `name.0` and so on."""
        self.repeats[len(self.levels) - 1, name] = repeat

    def add(self, node: Node, name: str, span: Span) -> None:
        node.name = name
        self.repeats.pop((len(self.levels) - 1, name), None)
        other = self.levels[-1].setdefault(name, node)
        if isinstance(other, Skipped):  # steps with opposite conditions may share a name
            self.levels[-1][name] = node
        elif other is not node and not isinstance(node, Skipped):
            first = other.arguments["name"].span if "name" in other.arguments else other.span
            raise fault(
                "duplicate-name",
                f"two steps of one module are named {quote(name)}",
                span,
                Note("first named here", first),
                help="rename one; a container without a name adds no level of its own",
            )

    def forget(self, dropped: Node) -> None:
        """No later step can read what was in a branch that is left out."""
        inside = set(_with_parts(dropped))
        self.levels[-1] = {name: n for name, n in self.levels[-1].items() if n not in inside}

    def find(self, path: str, span: Span) -> Node:
        """The step at a dotted path, whose first part is looked up from the inside out."""
        first, *rest = path.split(".")
        for depth, level in reversed(list(enumerate(self.levels))):
            if rest and (depth, first) in self.repeats:
                return descend(self.repeats[depth, first], rest, span)
            if first in level:
                return descend(level[first], rest, span)
            if rest and f"{first}_{rest[0]}" in level:  # one of a repeated branch
                return descend(level[f"{first}_{rest[0]}"], rest[1:], span)
        names = [name for level in self.levels for name in level]
        help = suggest(first, names) if len(names) > 1 or closest(first, names) else None
        message = f"no earlier step is named {quote(first)}"
        raise fault("unknown-step", message, span, help=help or "give the step a `name`")


def _with_parts(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        yield from _with_parts(part)


def descend(node: Node, parts: list[str], span: Span) -> Node:
    for part in parts:
        if isinstance(node, Skipped):
            break
        members = [] if isinstance(node, Reuse) else [m for m in node.members() if m.name]
        # Where a built step and a skipped one share a name, the built one comes last and wins.
        named = {m.name or "": m for m in sorted(members, key=lambda m: not isinstance(m, Skipped))}
        if part not in named:
            message = f"{quote(node.name or node.kind)} has no step named {quote(part)}"
            raise fault("unknown-step", message, span, help=suggest(part, named))
        node = named[part]
    return node
