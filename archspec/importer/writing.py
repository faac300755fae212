"""Lays plain data out as people write specs: a step on one line wherever it fits."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from archspec.ops import Init
from archspec.syntax.value import CONSTANTS

WIDTH = 110
_BARE = re.compile(
    r"[A-Za-z_$][\w$ .*/+()=>-]*(?<! )|[0-9(-][\w .*/+()=-]*\$[\w$ .*/+()=-]*", re.ASCII
)


class Steps(list[Any]):
    """A list of steps or branches, which takes a line for each unless it is short and flat."""


def in_expression(value: Any) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(in_expression, value))}]"
    return value if isinstance(value, str) else flow(value)


def flow(value: Any) -> str:
    if isinstance(value, Init):
        return value.scheme if value.value is None else flow({value.scheme: value.value})
    if isinstance(value, Steps):  # here a step needs no braces
        return f"[{', '.join(_pairs(v) if isinstance(v, dict) else flow(v) for v in value)}]"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, dict):
        return f"{{{_pairs(value)}}}"
    if isinstance(value, str):
        bare = _BARE.fullmatch(value) and value not in CONSTANTS
        return value if bare else json.dumps(value)
    if type(value) is int and value >= 100_000:
        return f"{value:_}"
    return "~" if value is None else re.sub(r"e-0", "e-", json.dumps(value))


def _pairs(mapping: dict[Any, Any]) -> str:
    return ", ".join(f"{flow(key)}: {flow(value)}" for key, value in mapping.items())


def _nesting(value: Any) -> int:
    """Return how many levels of `Steps` the value has."""
    if not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    inner = max(map(_nesting, items), default=0)
    return inner + 1 if isinstance(value, Steps) else inner


def entry(key: Any, value: Any, indent: int = 0, spread: bool = False) -> Iterator[str]:
    """The lines of `key: value`. With `spread`, its items take a line each even if they fit."""
    start = f"{' ' * indent}{flow(key)}:"
    line, depth = f"{start} {flow(value)}", _nesting(value)
    fits = not spread and depth <= 1 and len(line) <= WIDTH
    if fits or not (value and isinstance(value, dict | list)):
        yield line
    elif not spread and depth == 0:
        yield from _wrapped(line, indent + 4)
    elif isinstance(value, dict):
        yield start
        for item in value.items():
            yield from entry(*item, indent + 2)
    else:
        yield start
        yield from _items(value, indent + 2)


def _items(values: list[Any], indent: int) -> Iterator[str]:
    for value in values:
        lines = [" " * (indent + 2) + flow(value)]
        if isinstance(value, dict):
            lines = [line for item in value.items() for line in entry(*item, indent + 2)]
        elif isinstance(value, list) and (_nesting(value) > 1 or len(lines[0]) > WIDTH):
            lines = list(_items(value, indent + 2))
        yield f"{' ' * indent}- {lines[0].lstrip()}"
        yield from lines[1:]


def _wrapped(line: str, indent: int) -> list[str]:
    """Wrap a line, breaking it only between a comma and a key."""
    glued = re.sub(r"(?<!,) | (?![\w.]+: )", "\0", line)
    lines = textwrap.wrap(
        glued, WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]
