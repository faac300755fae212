"""The `keys` table: patterns that turn our weight keys into another implementation's.

`features.stage2.{n}: features.{n + 2}` matches at the start of a key, up to a dot. `{n}` stands
for one part of the key, or the rest of one. Rules apply in order, each to the last one's result.
"""

import re
from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from archspec.diagnostics import fault, quote
from archspec.ops.arguments import Count, Natural
from archspec.syntax import (
    Expression,
    ExpressionError,
    StrictModel,
    Value,
    parse_expression,
    validate,
)

_OURS = re.compile(r"([\w-]*(\{[a-z]\w*\})?)(\.[\w-]*(\{[a-z]\w*\})?)*", re.ASCII)

Replacement = list[str | Expression]


class StoredAs(NamedTuple):
    """How the other implementation stores one of our tensors."""

    keys: tuple[str, ...]  # several are joined along their first axis
    transpose: bool = False  # applies only to a matrix
    part: tuple[int, int] | None = None  # (i, n): ours is chunk i of n along its first axis


class _LongForm(StrictModel):
    key: str | None = None
    join: Annotated[list[str], Field(min_length=2)] | None = None
    transpose: bool = False
    take: Natural = 0
    parts: Count = 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.key is None) == (self.join is None):
            raise ValueError("give either `key`, or `join` with a list of keys")
        if self.take >= self.parts:
            raise ValueError(f"{self.parts} `parts` have no number {self.take}")
        return self


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    replacements: list[Replacement]
    form: _LongForm
    written: Value

    def apply(self, stored: StoredAs) -> StoredAs:
        if not any(map(self.pattern.match, stored.keys)):
            return stored
        form = self.form
        return StoredAs(
            tuple(new for key in stored.keys for new in self._renamed(key)),
            stored.transpose != form.transpose,
            (form.take, form.parts) if form.parts > 1 else stored.part,
        )

    def _renamed(self, key: str) -> list[str]:
        if not (match := self.pattern.match(key)):
            return [key]
        values = {k: int(v) if v.isdigit() else v for k, v in match.groupdict().items()}

        def text(part: str | Expression) -> str:
            return part if isinstance(part, str) else str(part.evaluate(values.__getitem__))

        try:
            starts = ["".join(map(text, template)) for template in self.replacements]
        except ExpressionError as error:
            message = f"for the key {key}: {error}"
            raise fault("bad-expression", message, self.written.span) from None
        return [(start + key[match.end() :]).lstrip(".") for start in starts]


def parse_rule(ours: str, theirs: Value) -> Rule:
    names = re.findall(r"\{(\w+)\}", ours)
    if not (ours and _OURS.fullmatch(ours)) or len(set(names)) < len(names):
        help = "write the start of a key, with `{n}` for a part that varies"
        raise fault("bad-value", f"{quote(ours)} is not a key pattern", theirs.place, help=help)
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^.]+)", ours.replace(".", r"\.")) + r"(?=\.|$)"

    def formula(text: str) -> Expression:
        marked = re.sub(r"\b[a-z]\w*", lambda w: f"${w[0]}" if w[0] in names else w[0], text)
        expression = parse_expression(marked)
        if not expression.variables or expression.variables.keys() - names:
            raise ExpressionError(f"{quote(text)} uses no `{{name}}` of the pattern", 0, 0)
        return expression

    def template(text: str) -> Replacement:
        parts = re.split(r"\{([^{}]*)\}", text)
        # Every second part is what stood in braces.
        return [formula(part) if index % 2 else part for index, part in enumerate(parts)]

    is_short = not isinstance(theirs.data, dict | list)
    form = _LongForm(key=theirs.text) if is_short else validate(_LongForm, theirs)
    try:
        replacements = [template(text) for text in form.join or [form.key or ""]]
    except ExpressionError as error:
        raise fault("bad-expression", str(error), theirs.span) from None
    return Rule(re.compile(pattern), replacements, form, theirs)


def upstream_keys(table: dict[str, Value], keys: Iterable[str]) -> dict[str, StoredAs]:
    """For each of our `keys`, how the other implementation stores it."""
    rules = [parse_rule(ours, theirs) for ours, theirs in table.items()]
    found: dict[str, StoredAs] = {}
    owners: dict[StoredAs, str] = {}
    for key in keys:
        stored, last = StoredAs((key,)), None
        for rule in rules:
            if (result := rule.apply(stored)) != stored:
                stored, last = result, rule
        if last and owners.setdefault(stored, key) != key:
            message = f"`keys` turns both {owners[stored]} and {key} into {stored.keys[0]}"
            raise fault("duplicate-name", message, last.written.place)
        found[key] = stored
    return found
