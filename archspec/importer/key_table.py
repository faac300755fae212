"""The `keys` table, for the names that a spec cannot have or that `repeat` has changed."""

from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

from archspec.diagnostics import SpecError
from archspec.importer.naming import relative
from archspec.importer.repeats import numbering
from archspec.importer.steps import TracedStep
from archspec.spec.keys import StoredAs, upstream_keys
from archspec.spec.model import as_value

_WILDCARDS = ascii_lowercase.replace("n", "")


class Renaming(NamedTuple):
    """Within the module at `path`, our name stands for theirs."""

    path: tuple[str, ...]
    ours: str
    theirs: str


def key_table(root: TracedStep) -> dict[str, str]:
    """Return the table, with the innermost names first, while a key's start is still ours."""
    renamings = sorted(_renamings(root, ()), key=lambda renaming: -len(renaming.path))
    wanted = {ours: StoredAs((theirs,)) for ours, theirs in _keys(root, ())}
    short = _table(_generalised(renamings))
    try:
        if upstream_keys(as_value(short, "keys").data, wanted) == wanted:
            return short
    except SpecError:
        pass  # a wildcard caught more than it should
    return _table(renamings)


def _table(renamings: list[Renaming]) -> dict[str, str]:
    return {
        ".".join((*path, ours)): ".".join(filter(None, (*path, theirs)))
        for path, ours, theirs in renamings
    }


def _keys(module: TracedStep, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for step in module.members():
        inner = (*path, step.name or "")
        yield from ((".".join((*inner, ours)), key) for ours, key in step.weights.items())
        yield from _keys(step, inner)


def _renamings(module: TracedStep, path: tuple[str, ...]) -> Iterator[Renaming]:
    for step in module.members():
        name, theirs = step.name or "", relative(step.origin or "", module)
        if step.is_repeat:
            yield from _repetitions(step, module, path)
        else:
            yield from _renamings(step, (*path, name))
        tensors = {ours: relative(key, module) for ours, key in step.weights.items()}
        if any(key != f"{theirs}.{ours}" for ours, key in tensors.items()):
            yield from (Renaming(path, f"{name}.{ours}", key) for ours, key in tensors.items())
        elif step.origin is not None and name != theirs:
            yield Renaming(path, name, theirs)


def _repetitions(
    repeat: TracedStep, module: TracedStep, path: tuple[str, ...]
) -> Iterator[Renaming]:
    (items,) = repeat.parts
    name = repeat.name or ""
    for item in items:
        yield from _renamings(item, (*path, name, item.name or ""))
    stem, first = numbering(items[0]) or ("", 0)
    number = f"{{n + {first}}}" if first else "{n}"
    if repeat.origin is not None:
        if (theirs := relative(stem, repeat) + number) != "{n}":
            yield Renaming((*path, name), "{n}", theirs)
    elif list(module.members())[-1] is repeat:
        yield Renaming(path, f"{name}.{{n}}", relative(stem, module) + number)
    else:  # with a pattern, a repetition that someone adds would take the next layer's keys
        for item in items:
            yield Renaming(path, f"{name}.{item.name}", relative(item.origin or "", module))


def _generalised(renamings: list[Renaming]) -> list[Renaming]:
    """Join the renamings that differ only in their paths, with wildcards for what differs."""
    groups: dict[tuple[int, str, str], list[tuple[str, ...]]] = {}
    for path, ours, theirs in renamings:
        groups.setdefault((len(path), ours, theirs), []).append(path)
    merged = []
    for (_, ours, theirs), paths in groups.items():
        letters = iter(_WILDCARDS)
        levels = zip(*paths, strict=True)
        path = tuple(names[0] if len({*names}) == 1 else f"{{{next(letters)}}}" for names in levels)
        merged.append(Renaming(path, ours, theirs))
    return merged
