"""What changed from one network to another.

Steps with a name of their own are matched by it. The others are numbered in order, so one that is
inserted renames those after it; they are matched by what they are.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from archspec.analysis.forms import settings
from archspec.analysis.matching import matches
from archspec.network import Layer, Merge, Network, Node, Repeat, Reuse, Sequence, Use
from archspec.network.patching.names import patched_names

Pair = tuple[Node | None, Node | None]


@dataclass
class Change:
    """`resized` is for a step that is written the same, but is given another shape."""

    kind: Literal["added", "removed", "changed", "resized"]
    node: Node  # the new one, if there is one
    differences: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # before and after
    parameters: int = 0  # gained
    macs: int = 0
    paths: list[str] = field(default_factory=list)  # several, if repetitions change alike

    def __post_init__(self) -> None:
        node = self.node
        self.paths = [node.path if node.name else f"{node.path}.({node.kind})".lstrip(".")]


def changes(before: Network, after: Network) -> list[Change]:
    folded: dict[Hashable, Change] = {}
    for change in _within(before.root, after.root):
        outer = change.paths[0].partition(".")[0]
        place = outer, re.sub(r"(?<![^.])\d+(?![^.])", "*", change.paths[0])
        key = change.kind, place, change.node.span, repr(change.differences)
        first = folded.setdefault(key, change)
        if first is not change:  # the same change in another repetition
            first.paths += change.paths
            first.parameters += change.parameters
            first.macs += change.macs
    return list(folded.values())


def _within(old: Node, new: Node) -> list[Change]:
    """Return the changes among the members of two modules."""
    found = []
    for a, b in _pairs(old, new):
        if a and b:
            found += _between(a, b)
        elif b:
            parameters, macs = _costs(b)
            found.append(Change("added", b, {}, parameters, macs))
        elif a:
            parameters, macs = _costs(a)
            found.append(Change("removed", a, {}, -parameters, -macs))
    if all(change.kind == "resized" for change in found) and _wiring(old) != _wiring(new):
        found.append(Change("changed", new, {"branches": (_wiring(old), _wiring(new))}))
    return found


def _between(old: Node, new: Node) -> list[Change]:
    """Return the changes from a step to its counterpart, with those inside it."""
    was, now = settings(old), settings(new)
    written = {
        name: (was[name], now[name]) for name in was if was[name] != now.get(name, was[name])
    }
    shapes = {"output": (old.output, new.output)} if old.output != new.output else {}
    costs = new.parameters - old.parameters, new.macs - old.macs
    if old.kind != new.kind or type(old) is not type(new):
        own_costs = (0, new.own_macs - old.own_macs) if _is_open(new) else costs
        return [Change("changed", new, {"op": _kinds(old, new)} | shapes, *own_costs)]
    if isinstance(new, Layer | Use | Reuse):
        if written.get("out") == (*old.output[:1], *new.output[:1]) and len(new.output) == 1:
            shapes = {}  # it would say the same twice
        if not (written or shapes) and any(costs):
            shapes = {"input": (old.input, new.input)}
        kind: Literal["changed", "resized"] = "changed" if written else "resized"
        return [Change(kind, new, written | shapes, *costs)] if written or shapes else []
    resized = shapes or {"input": (old.input, new.input)}
    own = []
    if written:
        own.append(Change("changed", new, written, 0, new.own_macs - old.own_macs))
    elif new.own_macs != old.own_macs:
        own.append(Change("resized", new, resized, 0, new.own_macs - old.own_macs))
    if _is_open(new):
        return own
    inner = own + _within(old, new)
    if len(inner) > 1 and all(change.kind == "resized" for change in inner):
        return [Change("resized", new, resized, *costs)]
    return inner


def _costs(node: Node) -> tuple[int, int]:
    """A node's parameters and MACs, without those of layers that are compared by themselves."""
    return (0, node.own_macs) if _is_open(node) else (node.parameters, node.macs)


def _kinds(old: Node, new: Node) -> tuple[str, str]:
    """Name both kinds. If a block has the same name as an op, say what the block holds."""
    if _kind(old) != _kind(new):
        return _kind(old), _kind(new)
    return _content(old), _content(new)


def _content(node: Node) -> str:
    kinds = dict.fromkeys(inner.kind for inner in node.walk() if isinstance(inner, Layer))
    return node.kind if isinstance(node, Layer) else f"block of {', '.join(kinds) or 'nothing'}"


def _kind(node: Node) -> str:
    return f"{node.kind} ×{len(node.steps)}" if isinstance(node, Repeat) else node.kind


def _is_open(node: Node) -> bool:
    """Whether the node's layers are compared as members of the module around it."""
    return node.name is None and isinstance(node, Sequence | Merge)


def _steps(module: Node) -> Iterator[Node]:
    """A module's members in the order that they run, with each unnamed merge after its own."""
    for node in module.children:
        if _is_open(node):
            yield from _steps(node)
        if node.name is not None or not isinstance(node, Sequence):
            yield node


def _wiring(module: Node) -> list[int]:
    """How many steps each branch holds, which shows a step that moved to the next branch."""
    merges = [module, *(node for node in _steps(module) if node.name is None)]
    return [len(list(_steps(b))) for m in merges if isinstance(m, Merge) for b in m.branches]


def _own_name(node: Node) -> str | None:
    """Return the name that the spec gives the step, or None if its name is automatic."""
    automatic = re.fullmatch(rf"\d+|{re.escape(node.kind)}(_\d+)?", node.name or "0")
    return None if automatic and "name" not in node.arguments else node.name


def _by_arguments(node: Node) -> Hashable:
    written = getattr(node, "params", None) or settings(node)
    return _own_name(node) or (node.kind, repr(written))


def _by_kind(node: Node) -> Hashable:
    return _own_name(node) or (node.kind,)


def _by_name(node: Node) -> Hashable:
    return node.name or (node.kind,)


def _pairs(old: Node, new: Node) -> Iterator[Pair]:
    """Pair the members of two modules. One that was added or removed is paired with None."""
    are_repeats = isinstance(old, Repeat) and isinstance(new, Repeat)
    # Patches rename nothing, and repetitions are known by their numbers.
    key = _by_name if are_repeats or patched_names(old) or patched_names(new) else _by_arguments
    for gone, come in _align(list(_steps(old)), list(_steps(new)), key):
        if key is _by_name and list(map(key, gone)) != list(map(key, come)):
            yield from ((node, None) for node in gone)
            yield from ((None, node) for node in come)
            continue
        for a, b in _align(gone, come, _by_kind if key is _by_arguments else key):
            if len(a) == len(b) == 1 and _replaces(a[0], b[0]):
                yield a[0], b[0]
            else:
                yield from ((node, None) for node in a)
                yield from ((None, node) for node in b)


def _replaces(old: Node, new: Node) -> bool:
    same_name = old.name == new.name or not (_own_name(old) or _own_name(new))
    return same_name and _is_open(old) == _is_open(new)


def _align(
    old: list[Node], new: list[Node], key: Callable[[Node], Hashable]
) -> Iterator[tuple[list[Node], list[Node]]]:
    """Yield each pair of matching steps, and the stretches between them that do not match."""
    a = b = 0
    for i, j in matches(list(map(key, old)), list(map(key, new))):
        yield old[a:i], new[b:j]
        yield [old[i]], [new[j]]
        a, b = i + 1, j + 1
    yield old[a:], new[b:]
