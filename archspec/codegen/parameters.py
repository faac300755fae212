"""Which of a spec's parameters can be arguments of the generated network, and variants to try.

A parameter becomes an argument only if one source builds the spec's network for other values of
it too. So an argument never gives another network than `--set` would.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from archspec.codegen.formulas import translate
from archspec.diagnostics import SpecError
from archspec.network import Network, check
from archspec.spec import Spec
from archspec.spec.patches import Patch
from archspec.syntax import ExpressionError, Value, is_expression, parse_expression

_MOST_PARAMETERS = 24  # each costs two checks
_STRUCTURAL = {"when", "step", "use", "reuse", "spec"}  # keys of values that choose steps

Parameter = tuple[str | None, str]  # its block, or None for the spec's own, and its name


class Dependency(NamedTuple):
    """An expression in the spec, with the parameters that it reads and those that it sets."""

    expression: Value
    reads: set[Parameter]
    sets: set[Parameter]
    is_translatable: bool  # it can be written in Python, and chooses no steps


class Candidate(NamedTuple):
    variants: list[Network]  # with only this parameter changed
    expressions: set[Value]  # all that depend on it


def candidates(network: Network) -> dict[str, Candidate]:
    """The parameters that may become arguments."""
    spec = network.spec
    numeric = [name for name, value in spec.params.items() if _is_numeric(value.plain())]
    dependencies = list(_dependencies(spec))
    found = {}
    for name in numeric[:_MOST_PARAMETERS]:
        affected = _depending_on(name, dependencies)
        if not all(dependency.is_translatable for dependency in affected):
            continue
        if changed := list(_changed(network, name)):
            found[name] = Candidate(changed, {dependency.expression for dependency in affected})
    return found


def _changed(network: Network, name: str) -> Iterator[Network]:
    for value in _other_values(network.params[name]):
        with suppress(SpecError):
            yield check(network.spec.override({name: value}), fixes=False)


def variants(network: Network, exposed: dict[str, Candidate]) -> Iterator[Network]:
    """Yield the network with each parameter changed alone, and with all changed at once."""
    for candidate in exposed.values():
        yield from candidate.variants
    if len(exposed) < 2:
        return
    for end in (0, -1):  # all larger, and all smaller
        values = {name: candidate.variants[end].params[name] for name, candidate in exposed.items()}
        with suppress(SpecError):
            yield check(network.spec.override(values), fixes=False)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(type(item) in (int, float) for item in value)
    return type(value) in (int, float)


def _other_values(value: Any) -> list[Any]:
    """Return a larger and a smaller value. A list's items grow unequally, to tell them apart."""
    if isinstance(value, list):
        larger = [_larger(item, 2 + place % 3) for place, item in enumerate(value)]
        return [larger, [_smaller(item) for item in value]]
    return [_larger(value, 2), _smaller(value)]


def _larger(value: float, factor: int) -> float:
    if isinstance(value, int):
        return value * factor if value else factor
    return value * (1 + factor / 8) if value else factor / 8


def _smaller(value: float) -> float:
    if isinstance(value, int):
        return value // 2 if value > 1 else value + 2
    return value / 2 if value else 0.0625


def _depending_on(name: str, dependencies: list[Dependency]) -> list[Dependency]:
    reached: set[Parameter] = {(None, name)}
    while True:
        affected = [dependency for dependency in dependencies if dependency.reads & reached]
        if not (further := {each for dependency in affected for each in dependency.sets} - reached):
            return affected
        reached |= further


def _dependencies(spec: Spec) -> Iterator[Dependency]:
    for name, value in spec.params.items():
        yield from _within(spec, None, value, name, {(None, name)})
    for block in spec.blocks.values():
        for name, value in block.params.items():
            yield from _within(spec, block.name, value, name, {(block.name, name)})
        yield from _within(spec, block.name, block.layers, "layers", set())
    for callee, value in spec.defaults.items():
        yield from _within(spec, None, value, callee, _given(spec, callee, None))
    if spec.layers:
        yield from _within(spec, None, spec.layers, "layers", set())
    for patch in spec.all_patches():
        yield from _in_patch(spec, patch)


def _in_patch(spec: Spec, patch: Patch) -> Iterator[Dependency]:
    """A patch picks steps by their numbers, and may read any block's parameters."""
    yield Dependency(patch.written, {(None, "i")}, set(), is_translatable=False)
    for part in patch.written.walk():
        keys = part.data if isinstance(part.data, dict) else [part.data]
        for text in filter(is_expression, keys):
            names = _names_in(Value(text, part.span, text))
            reads = {(owner, name) for owner in (None, *spec.blocks) for name in names}
            yield Dependency(part, reads, set(), is_translatable=False)


def _within(
    spec: Spec, block: str | None, value: Value, key: str, sets: set[Parameter]
) -> Iterator[Dependency]:
    """The expressions in a value that stands in `block`, under `key`."""

    def dependency(expression: Value, chooses_steps: bool) -> Dependency:
        names = _names_in(expression)
        own = spec.blocks[block].params if block else {}
        reads = {(block if name in own else None, name) for name in names}
        is_python = bool(translate(expression, dict.fromkeys(names, "a")))
        return Dependency(expression, reads, sets, is_python and not chooses_steps)

    if isinstance(value.data, list):
        for item in value.data:
            yield from _within(spec, block, item, key, sets)
    elif isinstance(value.data, dict):
        for inner, item in value.data.items():
            if is_expression(inner):
                yield dependency(Value(inner, item.span, inner), chooses_steps=True)
            given = sets | _given(spec, key, inner)
            if inner == "repeat":
                given.add((None, "i"))
            if not isinstance(item.data, dict):
                given |= _given(spec, inner, None)
            chooses_steps = key in _STRUCTURAL or (key, inner) == ("branch", "repeat")
            yield from _within(spec, block, item, "step" if chooses_steps else inner, given)
    elif is_expression(value.data):
        yield dependency(value, key in _STRUCTURAL)


def _given(spec: Spec, callee: str, argument: str | None) -> set[Parameter]:
    """The parameters that an argument of a step may set. None stands for the short form."""
    return {
        (block.name, name)
        for block in spec.blocks.values()
        if block.name == callee or is_expression(callee)
        for place, name in enumerate(block.params)
        if name == argument or (argument is None and place == 0)
    }


def _names_in(value: Value) -> set[str]:
    with suppress(ExpressionError):
        return set(parse_expression(value.data).variables)
    return set()
