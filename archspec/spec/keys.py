"""The `keys` table: patterns that turn our weight keys into another implementation's.

`features.stage2.{n}: features.{n + 2}` matches at the start of a key, up to a dot. `{n}` stands
for one part of the key, or the rest of one. Rules apply in order, each to the last one's result.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from archspec.diagnostics import fault, quote
from archspec.syntax import Expression, ExpressionError, Value, parse_expression

_OURS = re.compile(r"([\w-]*(\{[a-z]\w*\})?)(\.[\w-]*(\{[a-z]\w*\})?)*", re.ASCII)


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    replacement: list[str | Expression]
    written: Value

    def apply(self, key: str) -> str:
        match = self.pattern.match(key)
        if not match:
            return key
        values = {k: int(v) if v.isdigit() else v for k, v in match.groupdict().items()}
        try:
            start = "".join(
                part if isinstance(part, str) else str(part.evaluate(values.__getitem__))
                for part in self.replacement
            )
        except ExpressionError as error:
            raise fault(
                "bad-expression", f"for the key {key}: {error}", self.written.span
            ) from None
        return (start + key[match.end() :]).lstrip(".")


def parse_rule(ours: str, theirs: Value) -> Rule:
    names = re.findall(r"\{(\w+)\}", ours)
    if not (ours and _OURS.fullmatch(ours)) or len(set(names)) < len(names):
        help = "write the start of a key, with `{n}` for a part that varies"
        raise fault("bad-value", f"{quote(ours)} is not a key pattern", theirs.place, help=help)
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^.]+)", ours.replace(".", r"\.")) + r"(?=\.|$)"

    def formula(text: str) -> Expression:
        marked = re.sub(r"\b[a-z]\w*", lambda word: "$" * (word[0] in names) + word[0], text)
        expression = parse_expression(marked)
        if not expression.variables or expression.variables.keys() - names:
            raise ExpressionError(f"{quote(text)} uses no `{{name}}` of the pattern", 0, 0)
        return expression

    try:
        parts = re.split(r"\{([^{}]*)\}", theirs.text)
        replacement = [formula(part) if odd % 2 else part for odd, part in enumerate(parts)]
    except ExpressionError as error:
        raise fault("bad-expression", str(error), theirs.span) from None
    return Rule(re.compile(pattern), replacement, theirs)


def upstream_keys(table: dict[str, Value], keys: Iterable[str]) -> dict[str, str]:
    """From the other implementation's key to ours, for each of `keys` that the table renames."""
    rules = [parse_rule(ours, theirs) for ours, theirs in table.items()]
    renamed: dict[str, str] = {}
    for key in keys:
        theirs, last = key, None
        for rule in rules:
            if (result := rule.apply(theirs)) != theirs:
                theirs, last = result, rule
        if last and renamed.setdefault(theirs, key) != key:
            message = f"`keys` turns both {renamed[theirs]} and {key} into {theirs}"
            raise fault("duplicate-name", message, last.written.place)
    return renamed
