"""The `keys` table, for the names that a spec cannot have or that `repeat` has changed."""

from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

from archspec.diagnostics import SpecError
from archspec.importer.naming import relative
from archspec.importer.repeats import numbering
from archspec.importer.steps import Step
from archspec.spec.keys import Stored, upstream_keys
from archspec.spec.model import as_value

_WILDCARDS = ascii_lowercase.replace("n", "")


class Rule(NamedTuple):
    """Within the module at `path`, our name stands for theirs."""

    path: tuple[str, ...]
    ours: str
    theirs: str


def key_table(root: Step) -> dict[str, str]:
    """Rules for the innermost names come first, while the start of each key is still ours."""
    rules = sorted(_rules(root, ()), key=lambda rule: -len(rule.path))
    wanted = {ours: Stored((theirs,)) for ours, theirs in _keys(root, ())}
    short = _table(_generalised(rules))
    try:
        if upstream_keys(as_value(short, "keys").data, wanted) == wanted:
            return short
    except SpecError:
        pass  # a wildcard caught more than it should
    return _table(rules)


def _table(rules: list[Rule]) -> dict[str, str]:
    return {
        ".".join((*path, ours)): ".".join(filter(None, (*path, theirs)))
        for path, ours, theirs in rules
    }


def _keys(module: Step, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for step in module.members():
        inner = (*path, step.name or "")
        yield from ((".".join((*inner, ours)), key) for ours, key in step.weights.items())
        yield from _keys(step, inner)


def _rules(module: Step, path: tuple[str, ...]) -> Iterator[Rule]:
    for step in module.members():
        name, theirs = step.name or "", relative(step.origin or "", module)
        if step.is_repeat:
            yield from _repetitions(step, module, path)
        else:
            yield from _rules(step, (*path, name))
        tensors = {ours: relative(key, module) for ours, key in step.weights.items()}
        if any(key != f"{theirs}.{ours}" for ours, key in tensors.items()):
            yield from (Rule(path, f"{name}.{ours}", key) for ours, key in tensors.items())
        elif step.origin is not None and name != theirs:
            yield Rule(path, name, theirs)


def _repetitions(repeat: Step, module: Step, path: tuple[str, ...]) -> Iterator[Rule]:
    (items,), name = repeat.parts, repeat.name or ""
    for item in items:
        yield from _rules(item, (*path, name, item.name or ""))
    stem, first = numbering(items[0]) or ("", 0)
    number = f"{{n + {first}}}" if first else "{n}"
    if repeat.origin is not None:
        if (theirs := relative(stem, repeat) + number) != "{n}":
            yield Rule((*path, name), "{n}", theirs)
    elif list(module.members())[-1] is repeat:
        yield Rule(path, f"{name}.{{n}}", relative(stem, module) + number)
    else:  # with a pattern, a repetition that someone adds would take the next layer's keys
        for item in items:
            yield Rule(path, f"{name}.{item.name}", relative(item.origin or "", module))


def _generalised(rules: list[Rule]) -> list[Rule]:
    """Rules that differ only in their modules become one, with wildcards."""
    groups: dict[tuple[int, str, str], list[tuple[str, ...]]] = {}
    for path, ours, theirs in rules:
        groups.setdefault((len(path), ours, theirs), []).append(path)
    merged = []
    for (_, ours, theirs), paths in groups.items():
        letters = iter(_WILDCARDS)
        levels = zip(*paths, strict=True)
        path = tuple(names[0] if len({*names}) == 1 else f"{{{next(letters)}}}" for names in levels)
        merged.append(Rule(path, ours, theirs))
    return merged
