"""Finds which of a source's layers each of ours is.

A written name means the same layer in both. But `conv_1`, or `3` in a sequence, follows from a
step's place, and passes to its neighbour when an earlier step is added, removed or switched off.
Such steps are lined up: by what they say if the source has its spec, and else by their shapes. A
step that could be either of two is matched with neither. Patches rename nothing, so where
they make the only difference, steps are matched by name.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from torch import Tensor

from archspec.analysis.matching import Lineup
from archspec.network import Layer, Merge, Network, Node, Repeat, Skipped
from archspec.network import Sequence as Steps
from archspec.network.patching.names import inserted_at, names_with_patches_inside, patched_names
from archspec.network.tree import Wire

Shapes = dict[str, Any]  # a state_dict as nested mappings, with a shape for each tensor

_MOST_PAIRS = 4_000_000  # to compare in one module; past that, none of its steps is matched


class _Member(NamedTuple):
    node: Node
    written: object  # its kind and arguments
    branch: object  # the same for the steps of the unnamed branch around it


def source_keys(
    network: Network,
    own: Mapping[str, Tensor],
    state: Mapping[str, Tensor],
    trained: Network | None,
) -> dict[str, str]:
    """Map each key of `own` to the key of the same layer's tensor in `state`, if it has one.

    `trained` is the network that `state` is from, if that is known.
    """
    places = dict(
        _source_paths(network.root, trained.root if trained else None, "", _nest(own), _nest(state))
    )
    found = {}
    for key in own:
        path = key
        while path and path not in network.calls:
            path = path.rpartition(".")[0]
        if path in places and (theirs := places[path] + key.removeprefix(path)) in state:
            found[key] = theirs
    return found


def _source_paths(
    module: Node, other: Node | None, path: str, ours: Shapes, theirs: Shapes
) -> Iterator[tuple[str, str]]:
    """Yield each layer's path with its path in the source, where `module` is at `path`."""
    if isinstance(module, Layer):
        yield module.path, path
        return
    others = {node.name: node for node in other.members() if node.is_module} if other else {}
    names = {node: node.name for node in module.members() if not node.name_follows_place}
    if isinstance(module, Repeat) and isinstance(other, Repeat):
        by_index = {node.repetition: node.name for node in other.children}
        repetitions = (node for node in module.children if node.repetition is not None)
        names |= _inserted_alike(module, other)
        names |= {node: by_index.get(node.repetition) for node in repetitions}
    elif other and others:
        names |= _by_steps(module, other)
    else:
        names |= _by_shapes(module, ours, theirs)
    for node in module.members():
        name = names.get(node)
        if node.is_module and node.name in ours and name and isinstance(theirs.get(name), dict):
            inner = f"{path}.{name}".lstrip(".")
            yield from _source_paths(node, others.get(name), inner, ours[node.name], theirs[name])


def _by_steps(module: Node, other: Node) -> dict[Node, str]:
    """Return the source's name for each automatically named step, by comparing the two specs."""
    written = _written_names(module)
    ours = [member for member in _members(module) if member.node.name not in written]
    theirs = [member for member in _members(other) if member.node.name not in written]
    # A step that the source names itself, and that we do not have, is none of our unnamed ones.
    numbered = {member.node.name for member in ours}
    theirs = [m for m in theirs if "name" not in m.node.arguments or m.node.name in numbered]

    patched = patched_names(module) | patched_names(other)
    if patched and _untouched(ours, patched) == _untouched(theirs, patched):
        own = {m.node.name for m in theirs if not inserted_at(m.node, other)}
        kept = (m.node for m in ours if m.node.name in own and not inserted_at(m.node, module))
        return {node: node.name for node in kept if node.name} | _inserted_alike(module, other)

    def likeness(a: _Member, b: _Member) -> int:
        """Score a pair: equal steps count far more than those that only share a kind or name."""
        if inserted_at(a.node, module) != inserted_at(b.node, other):
            return 0
        if a.written == b.written:
            return 4 if a.branch == b.branch else 3
        return 1 if a.node.kind == b.node.kind or a.node.name == b.node.name else 0

    unchanged = [member.written for member in ours] == [member.written for member in theirs]
    pairs = zip(ours, theirs, strict=True) if unchanged else _sure_pairs(ours, theirs, likeness)
    found = {a.node: b.node.name for a, b in pairs if b.node.is_module and b.node.name}
    return _unmoved(found) if patched else found


def _untouched(members: list[_Member], patched: set[str]) -> list[tuple[str | None, object]]:
    built = (member for member in members if member.node.is_module)
    return [(m.node.name, m.written) for m in built if m.node.name not in patched]


def _inserted_alike(module: Node, other: Node) -> dict[Node, str]:
    """Match the steps that patches inserted at the same place with the same arguments."""

    def by_origin(module: Node) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in module.members():
            if node.name_follows_place and inserted_at(node, module):
                found[repr((inserted_at(node, module), _written(node)))].append(node)
        return found

    theirs = by_origin(other)
    return {
        node: twin.name
        for origin, nodes in by_origin(module).items()
        if len(nodes) == len(theirs[origin])
        for node, twin in zip(nodes, theirs[origin], strict=True)
        if twin.name
    }


def _unmoved(found: dict[Node, str]) -> dict[Node, str]:
    """Keep only the matches in which both steps have the same name.

    Where patches have left gaps, lining up cannot tell a moved step from its neighbour.
    """
    return {node: name for node, name in found.items() if node.name == name}


def _by_shapes(module: Node, ours: Shapes, theirs: Shapes) -> dict[Node, str]:
    """Return the source's name for each automatically named step, by comparing tensor shapes."""
    nodes = {n.name: n for n in module.members() if n.name_follows_place and n.name in ours}
    our_series = _series([name for name in nodes if name])
    their_series = _series([name for name in theirs if name not in _written_names(module)])
    patched = patched_names(module) | names_with_patches_inside(module)
    found: dict[Node, str] = {}
    for stem, names in our_series.items():
        others = their_series.get(stem, [])
        if set(names) - patched == set(others) - patched:
            pairs = [(name, name) for name in names]
        else:
            pairs = _sure_pairs(names, others, lambda a, b: int(ours[a] == theirs[b]))
        found |= {nodes[name]: other for name, other in pairs}
    return _unmoved(found) if patched else found


def _written_names(module: Node) -> set[str]:
    modules = (node for node in module.members() if node.is_module)
    return {node.name for node in modules if node.name and not node.name_follows_place}


def _series(names: list[str]) -> dict[str, list[str]]:
    """Names by their stem and in order: `conv`, `conv_1`, ..., or `0`, `1`, ... with no stem."""

    def split(name: str) -> tuple[str, int]:
        match = re.fullmatch(r"(?:(.*)_)?(\d{1,9})", name)
        return (match[1] or "", int(match[2])) if match else (name, 0)

    grouped = groupby(sorted(names, key=split), key=lambda name: split(name)[0])
    return {stem: list(series) for stem, series in grouped}


def _members(module: Node, branch: object = None) -> Iterator[_Member]:
    """The module's steps, with those that are switched off, which help to tell the rest apart."""
    for node in module.parts:
        if node.name is None and isinstance(node, Steps | Merge):
            yield from _members(node, [_written(part) for part in node.parts])
        elif isinstance(node, Skipped) or not isinstance(node, Wire):
            yield _Member(node, _written(node), branch)


def _written(node: Node) -> object:
    said = {key: value.plain() for key, value in node.arguments.items() if key != "expect"}
    return node.kind, said


def _nest(state: Mapping[str, Tensor]) -> Shapes:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    shapes: Shapes = {}
    for key, tensor in state.items():
        first, dot, rest = key.partition(".")
        if dot:
            groups[first][rest] = tensor
        else:
            shapes[key] = tensor.shape
    return shapes | {name: _nest(inner) for name, inner in groups.items()}


def _sure_pairs[Item](
    a: Sequence[Item], b: Sequence[Item], likeness: Callable[[Item, Item], int]
) -> list[tuple[Item, Item]]:
    """The pairs that every best way of lining up the two lists, in order, agrees on."""
    if len(a) * len(b) > _MOST_PAIRS:
        return []
    return [(a[i], b[j]) for i, j in Lineup(a, b, likeness).certain_pairs()]
