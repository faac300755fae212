"""Edits to a spec's text that leave its comments and layout as they are."""

import re
from collections.abc import Iterator
from typing import Any

from archspec.diagnostics import Position, Span, TextEdit
from archspec.syntax import Value, dump_yaml


def replace_word(span: Span, typed: str, meant: str) -> list[TextEdit]:
    """Replace the word `typed` with `meant`. Empty unless it stands exactly once in `span`."""
    found = list(re.finditer(rf"(?<!\w){re.escape(typed)}(?!\w)", text_of(span)))
    if len(found) != 1:
        return []
    offset = span.source.offset(span.start)
    start, end = (span.source.position(offset + index) for index in found[0].span())
    return [TextEdit(start, end, meant)]


def replace_value(value: Value, data: Any) -> list[TextEdit]:
    if value.is_alias or value.key is None:
        return []
    if _is_block(value):
        return [TextEdit(value.key.end, value.span.end, f": {inline(data)}")]
    return [TextEdit(value.span.start, value.span.end, inline(data))]


def set_arguments(
    document: Value, callee: Span, first_argument: str, arguments: dict[str, Any]
) -> list[TextEdit]:
    """Give arguments to the step whose name stands at `callee`. Empty if that cannot be done."""
    for value in document.walk():
        if value.key and value.key.start == callee.start:
            return _set_in(value, first_argument, arguments)
        if isinstance(value.data, str) and value.span.start == callee.start:
            call = f"{text_of(value.span)}: {inline(arguments)}"
            return [TextEdit(callee.start, callee.end, f"{{{call}}}" if value.key else call)]
    return []


def text_of(span: Span) -> str:
    return span.source.text[span.source.offset(span.start) : span.source.offset(span.end)]


def inline(data: Any) -> str:
    """Return the data as YAML on one line, which may also stand within brackets."""
    if isinstance(data, dict):
        return f"{{{_entries(data)}}}"
    if isinstance(data, list | tuple):
        return f"[{', '.join(map(inline, data))}]"
    return dump_yaml([data], flow=True).strip()[1:-1]


def _entries(data: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {inline(value)}" for key, value in data.items())


def _set_in(given: Value, first_argument: str, arguments: dict[str, Any]) -> list[TextEdit]:
    """`given` is what follows the step's name and its colon."""
    assert given.key
    if given.is_alias:  # other steps share that text
        return []
    if given.data is None and not given.text:
        after = given.key.source_line[given.key.end.column - 1 :]
        colon = Position(given.key.line, given.key.end.column + after.find(":") + 1)
        return [TextEdit(given.key.end, colon, f": {inline(arguments)}")]
    if isinstance(given.data, dict) and given.data:
        return list(_set_in_mapping(given, arguments))
    if given.data in (None, {}) or first_argument in arguments:
        return replace_value(given, arguments)
    if _is_block(given):
        return list(_name_block_list(given, first_argument, arguments))
    written = inline(given.data) if isinstance(given.data, str) else text_of(given.span)
    both = f"{{{first_argument}: {written}, {_entries(arguments)}}}"
    return [TextEdit(given.span.start, given.span.end, both)]


def _set_in_mapping(given: Value, arguments: dict[str, Any]) -> Iterator[TextEdit]:
    own = {key: item for key, item in given.data.items() if item.place.start >= given.span.start}
    for key in arguments.keys() & own.keys():
        yield from replace_value(own[key], arguments[key])
    new = {key: data for key, data in arguments.items() if key not in own}
    if not new:
        return
    if _is_block(given):
        column = min((item.place.column for item in own.values()), default=given.span.column)
        yield _lines_after(given.span, column, new)
    else:
        inside = text_of(given.span)[:-1].rstrip().removesuffix(",")
        end = given.span.source.position(given.span.source.offset(given.span.start) + len(inside))
        yield TextEdit(end, end, f", {_entries(new)}")


def _name_block_list(steps: Value, name: str, arguments: dict[str, Any]) -> Iterator[TextEdit]:
    """Move a list of steps under its argument's name, so that other arguments can follow."""
    assert steps.key
    span = steps.span
    column = steps.key.column + 2
    shift = " " * max(0, column + 2 - span.column)
    heading = f"{' ' * (column - 1)}{name}:{_newline(span)}"
    for line in range(span.line, span.end.line + 1):
        if span.source.lines[line - 1].strip():
            start = Position(line, 1)
            yield TextEdit(start, start, heading + shift if line == span.line else shift)
    yield _lines_after(span, column, arguments)


def _lines_after(span: Span, column: int, entries: dict[str, Any]) -> TextEdit:
    end = Position(span.end.line, len(span.source.lines[span.end.line - 1]) + 1)
    lines = (f"{' ' * (column - 1)}{key}: {inline(data)}" for key, data in entries.items())
    return TextEdit(end, end, "".join(_newline(span) + line for line in lines))


def _newline(span: Span) -> str:
    return "\r\n" if "\r\n" in span.source.text else "\n"


def _is_block(value: Value) -> bool:
    """Whether the value is a collection that is laid out by indentation."""
    return bool(value.items()) and not re.match(r"(&\S+\s+)?[\[{]", text_of(value.span))
