"""Python text: safe names and literals, and lines wrapped as ruff would wrap them."""

import keyword
import math
import re
import textwrap
from collections.abc import Container
from typing import Any

from archspec.diagnostics import printable

WIDTH = 88
INDENT = "    "

# What generated source itself refers to, and what ruff calls ambiguous.
_RESERVED = {"self", "torch", "nn", "super", "range", "isinstance", "l", "O", "I", "pad_same"}
_RESERVED |= {"min", "max", "abs", "len", "sum", "round", "float"}
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class Raw(str):
    """Source text where a literal would go."""

    __slots__ = ()


def literal(value: Any) -> str:
    if isinstance(value, Raw):
        return value
    if isinstance(value, list | tuple):
        items = ", ".join(map(literal, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, float) and not math.isfinite(value):  # as a plugin's default may be
        return f'float("{value}")'
    text = ascii(value)
    if isinstance(value, str) and '"' not in text:
        return f'"{text[1:-1]}"'
    if isinstance(value, float):  # 1e-05 as 1e-5
        return re.sub(r"e([-+])0", r"e\1", text).replace("e+", "e")
    return text


def identifier(preferred: str, taken: Container[str]) -> str:
    """A free Python name that is as near to `preferred` as can be."""
    name = re.sub(r"\W", "_", preferred, flags=re.ASCII)
    name = name if name[:1].isalpha() else f"x{name}"
    if keyword.iskeyword(name) or name in _RESERVED:
        name += "_"
    separator = "_" if name[-1].isdigit() else ""
    number, free = 1, name
    while free in taken:
        number += 1
        free = f"{name}{separator}{number}"
    return free


def class_name(preferred: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", preferred[:100])
    name = re.sub(r"(?<!\d)_|_(?!\d)", "", "_".join(w[0].upper() + w[1:] for w in words))
    return name if name[:1].isalpha() else f"Net{name}"


def docstring(*paragraphs: str, indent: str = "") -> list[str]:
    lines: list[str] = []
    for paragraph in filter(None, paragraphs):
        safe = printable(" ".join(paragraph.split())).replace("\\", "\\\\").replace('"', '\\"')
        room = WIDTH - len(indent) - 2 * len('"""')
        # Breaking a word could part an escape from its backslash.
        lines += [*textwrap.wrap(safe, room, break_long_words=False), ""]
    if len(lines) == 2:
        return [f'{indent}"""{lines[0]}"""']
    lines = [f'"""{lines[0]}', *lines[1:-1], '"""']
    return [indent + line if line else "" for line in lines]


def wrap(line: str, indent: str = "") -> list[str]:
    """Split a statement at its last bracket, and what that holds at its commas or clauses."""
    indent += line[: len(line) - len(line.lstrip())]
    line = line.strip()
    if len(indent + line) <= WIDTH:
        return [(indent + line).rstrip()]
    outline = _outline(line)
    close = max(map(outline.rfind, ")]}"))
    start = max(outline.rfind(bracket, 0, max(close, 0)) for bracket in "([{")
    if start < 0 or start + 1 == close:
        return [indent + line]
    inside, deeper = line[start + 1 : close], indent + INDENT
    parts = _split(inside, r"(?<=,) ")
    is_collection = not re.search(r"[\w\])]$", line[:start])
    if len(parts) > 1 and (is_collection or len(deeper + inside) > WIDTH):
        parts[-1] += ","
    elif len(deeper + inside) <= WIDTH:
        parts = [inside]
    else:
        parts = _split(inside, r" (?=for \w+ in )")
    body = [wrapped for part in parts for wrapped in wrap(part, deeper)]
    return [indent + line[: start + 1], *body, indent + line[close:]]


def _outline(text: str) -> str:
    """`text` with strings, and all that brackets hold, blanked out."""
    depth, shown = 0, []
    for character in _STRING.sub(lambda string: "_" * len(string[0]), text):
        if character in ")]}":
            depth -= 1
        shown.append("_" if depth else character)
        if character in "([{":
            depth += 1
    return "".join(shown)


def _split(text: str, separator: str) -> list[str]:
    cuts = [-1, *(match.start() for match in re.finditer(separator, _outline(text))), len(text)]
    return [text[cuts[k] + 1 : cuts[k + 1]] for k in range(len(cuts) - 1)]
