"""Gives steps the original's names, as far as a spec can have them."""

import re
from collections.abc import Container, Iterator
from itertools import count

from archspec.importer.steps import WIRES, TracedStep, weighted
from archspec.spec.names import is_free

_NAMES = {"identity": "saved", "use": "result"}


def snake_case(text: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", text)
    words = re.sub(r"(?<=_[A-Z][a-z])_(?=[A-Z][a-z](_|$))", "", words)  # as in ConvNeXt
    return legal(words.lower())


def legal(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:80]
    return name if is_free(name) else f"layer_{name}".rstrip("_")


def unique(name: str, taken: Container[object]) -> str:
    if name not in taken:
        return name
    stem = name if name[0].isalpha() else f"layer_{name}"
    options = (f"{stem}_{number}" for number in count(2))
    return next(option for option in options if option not in taken)


def relative(path: str, module: TracedStep) -> str:
    """Return a path in the original model, relative to one of its modules."""
    return path.removeprefix(module.origin or "").lstrip(".")


def name_steps(root: TracedStep, inputs: list[str]) -> None:
    _mark_reuses(root, [], {})
    modules = [step for step in root.walk() if step.is_module]
    for module in modules:
        _name_members(module, set(inputs if module is root else ()))
    for wire, levels in _wires(root, []):
        path = (_path(wire, levels, root),)
        wire.arguments = {"step": path} if wire.kind in WIRES else wire.arguments | {"like": path}


def _name_members(module: TracedStep, taken: set[str]) -> None:
    """Only what has weights or is referred to needs a name."""
    wanted = {
        step: relative(step.origin or "", module) or _NAMES.get(step.kind, step.kind)
        for step in module.members()
        if step.origin is not None or step.pinned
    }
    # The original's names come first, and no other name may be mistaken for one of them.
    theirs = {name.partition(".")[0] for step, name in wanted.items() if step.origin}
    for step, name in wanted.items():
        exact = step.origin and is_free(name) and name not in taken
        step.name = name if exact else unique(legal(name), taken | theirs)
        taken.add(step.name)


def _mark_reuses(
    module: TracedStep, around: list[TracedStep], seen: dict[object, list[TracedStep]]
) -> None:
    """Turn each further call of a module into a `reuse` of its first call."""
    for step in module.members():
        if step.origin is None:
            continue
        key = step.origin, *(key for layer in weighted([step]) for key in layer.weights.values())
        if key in seen:
            for level in seen[key]:
                if level not in around:
                    level.pinned = True
            step.kind, step.target = "reuse", seen[key][-1]
            step.parts, step.weights, step.origin, step.cls = [], {}, None, None
        else:
            _mark_reuses(step, [*around, step], seen)
            seen[key] = [*around, step]


def _wires(
    module: TracedStep, around: list[TracedStep]
) -> Iterator[tuple[TracedStep, list[TracedStep]]]:
    for step in module.members():
        if step.target:
            yield step, around
        yield from _wires(step, [*around, step])


def _path(wire: TracedStep, around: list[TracedStep], root: TracedStep) -> str:
    """The target's path, from the innermost module that holds both."""

    def way_down(module: TracedStep) -> list[TracedStep]:
        members = list(module.members())
        if wire.target in members:
            return [wire.target]
        return next(([step, *way] for step in members if (way := way_down(step))), [])

    assert wire.target
    way = way_down(root) if wire.kind == "reuse" else [wire.target]
    return ".".join(step.name or "" for step in way if step not in around)


def number_members(sequence: TracedStep) -> None:
    """Where a sequence's own numbering gives the original's names, none needs to be written."""
    members = [step for step in sequence.members() if step.kind not in WIRES]
    if all(step.name in (None, str(n)) and not step.pinned for n, step in enumerate(members)):
        for number, step in enumerate(members):
            step.name, step.numbered = str(number), True
    for step in members:
        if step.name == step.kind:  # in a sequence, it would get a number instead
            step.pinned = True
