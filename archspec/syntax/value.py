"""A piece of YAML that remembers where it was written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from archspec.diagnostics import Span

# YAML 1.2, where `064` is 64, `1e-3` is a number, and `no`, `1:7` and `2024-01-01` are text.
# Thousands may be grouped as in Python.
INTEGER = re.compile(r"[-+]?(\d+|\d{1,3}(_\d{3})+)", re.ASCII)
FLOAT = re.compile(r"[-+]?((\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?|\.(inf|Inf|INF|nan|NaN|NAN))", re.A)
CONSTANTS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}


@dataclass(slots=True, eq=False)
class Value:
    """`data` is a scalar, a list of Values, or a dict from text to Values."""

    data: Any
    span: Span
    text: str = ""  # a scalar as it was typed, for places where `1.10` and `true` are words
    key: Span | None = None  # where its key stands, for a value in a mapping

    @property
    def place(self) -> Span:
        """The key if there is one, or else the value."""
        return self.key or self.span

    @property
    def is_alias(self) -> bool:
        """Whether a mapping's value is an alias. Its span is then its anchor's, before its key."""
        return self.key is not None and self.span.start < self.key.start

    def plain(self) -> Any:
        """The same data without spans."""
        if isinstance(self.data, dict):
            return {key: item.plain() for key, item in self.data.items()}
        if isinstance(self.data, list):
            return [item.plain() for item in self.data]
        return self.data

    def items(self) -> list["Value"]:
        """What a collection holds; nothing for a scalar."""
        if isinstance(self.data, dict):
            return list(self.data.values())
        return self.data if isinstance(self.data, list) else []

    def walk(self) -> Iterator["Value"]:
        pending = [self]
        while pending:
            yield (value := pending.pop())
            pending.extend(reversed(value.items()))

    def at(self, path: Iterable[str | int]) -> "Value":
        """The value at `path`, or the nearest one around it."""
        value = self
        for part in path:
            data = value.data
            is_key = isinstance(data, dict) and part in data
            is_index = isinstance(data, list) and isinstance(part, int) and part < len(data)
            if is_key or is_index:
                value = value.data[part]
        return value


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML quotes by YAML 1.1, so it would leave bare some text that we read as a number.
        looks_numeric = INTEGER.fullmatch(text) or FLOAT.fullmatch(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if looks_numeric else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(tuple, _Dumper.represent_list)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def dump_yaml(data: Any, flow: bool | None = None) -> str:
    """Plain data as YAML that our loader reads back unchanged."""
    text: str = yaml.dump(
        data,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow,
        width=100,
    )
    return text.removesuffix("...\n")
