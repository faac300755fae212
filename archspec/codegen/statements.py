"""The statements of a `forward`, and their text."""

from collections.abc import Iterable
from typing import NamedTuple

from archspec.codegen.text import INDENT, WIDTH

_ROOM = WIDTH - 2 * len(INDENT)  # for a line of a method


class Expression(NamedTuple):
    text: str
    reads: frozenset[str]  # the variables in it
    depth: int = 0  # of calls and operators; 0 for a variable
    is_operation: bool = False  # so it needs brackets within another

    @classmethod
    def variable(cls, name: str) -> "Expression":
        return cls(name, frozenset({name}))

    @classmethod
    def of(
        cls, text: str, parts: Iterable["Expression"], depth: int = 1, is_operation: bool = False
    ) -> "Expression":
        return cls(text, frozenset().union(*(part.reads for part in parts)), depth, is_operation)


class Assignment(NamedTuple):
    targets: tuple[str, ...]
    value: Expression
    condition: str = ""  # under which it runs


def render(body: list[Assignment], results: list[Expression]) -> list[str]:
    """The lines of a function that runs `body` and returns `results`."""
    last = body[-1] if body else None
    if last and not last.condition and last.targets == tuple(each.text for each in results):
        body, results = body[:-1], [last.value]
    # A `use` may discard what came before it.
    read = {name for value in (*(each.value for each in body), *results) for name in value.reads}
    lines = []
    for targets, value, condition in body:
        own = _assignment([name if name in read else "_" for name in targets], value.text)
        lines += [f"if {condition}:", *(INDENT + line for line in own)] if condition else own
    returned = ", ".join(result.text for result in results)
    needs_brackets = len(results) > 1 and len(f"return {returned}") > _ROOM
    return [*lines, f"return ({returned})" if needs_brackets else f"return {returned}"]


def _assignment(targets: list[str], value: str) -> list[str]:
    left = ", ".join(targets)
    if len(targets) == 1 or len(f"{left} = {value.partition('(')[0]}(") <= _ROOM:
        return [f"{left} = {value}"]
    return ["(", *(f"{INDENT}{name}," for name in targets), f") = {value}"]
