"""Where in the YAML the cursor is. Only the text before it is read, so the rest may be broken."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

from archspec.diagnostics import Position, Source
from archspec.editor.lsp.document import Document
from archspec.syntax.loader import MAX_BYTES, MAX_DEPTH

_MARK = "theCursor"  # stands in for the word at the cursor
_LONGEST_WORD = 300
_WORD_BEFORE = re.compile(r"(\$\w*|[\w.*/][\w.*/-]*)?$")


@dataclass
class Level:
    """A mapping or a list that is open at the cursor."""

    is_mapping: bool
    key: str | None = None  # whose value is being read
    earlier: dict[str, str] = field(default_factory=dict)  # keys, with their values if scalar

    def take(self, text: str) -> None:
        if self.is_mapping and self.key is None:
            self.key = text
        elif self.key is not None:
            self.earlier[self.key], self.key = text, None


class Cursor(NamedTuple):
    levels: list[Level]
    word: str  # the whole of it, but a dotted path ends with the part that the cursor is in
    typed: str  # its part before the cursor
    position: Position

    @property
    def keys(self) -> list[str]:
        """Those on the way to it. Lists leave no trace."""
        return [level.key for level in self.levels if level.key is not None]

    @property
    def is_key(self) -> bool:
        return not self.levels or (self.levels[-1].is_mapping and self.levels[-1].key is None)

    @property
    def block(self) -> str | None:
        """The name of the block that it is in."""
        keys = self.keys
        return keys[1] if len(keys) > 1 and keys[0] == "blocks" else None


def cursor_at(document: Document, position: Position) -> Cursor | None:
    """None within a comment, or after text that cannot be read."""
    if len(document.source.text) > MAX_BYTES:
        return None
    line = document.source.lines[position.line - 1]
    before, after = line[: position.column - 1], line[position.column - 1 :]
    if after.startswith("$"):
        return cursor_at(document, Position(position.line, position.column + 1))
    typed = _matched(_WORD_BEFORE.search(before[-_LONGEST_WORD:]))
    rest = _matched(re.match(r"\w*", after))
    lead = before[: len(before) - len(typed)]

    is_key = not lead.strip() or after[len(rest) :].startswith(":")
    endings = [": ", "", '"', "'"] if is_key else ["", '"', "'"]
    spec = document.analysis.spec
    # The spec's own source is without the lines that could not be read.
    for source in (document.source, *([spec.span.source] if spec else [])):
        for ending in endings:
            levels = _levels(_text_above(source, position) + lead + _MARK + ending, typed)
            if levels is not None:
                return Cursor(levels, typed + rest, typed, position)
    return None


def _matched(match: re.Match[str] | None) -> str:
    return match[0] if match else ""


def _text_above(source: Source, position: Position) -> str:
    return source.text[: source.offset(Position(position.line, 1))]


def _levels(text: str, typed: str) -> list[Level] | None:
    """What is open where the parser meets the mark."""
    levels: list[Level] = []
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                levels.append(Level(isinstance(event, yaml.MappingStartEvent)))
            elif isinstance(event, yaml.CollectionEndEvent | yaml.AliasEvent | yaml.ScalarEvent):
                word = getattr(event, "value", "")
                starts_a_word = typed.startswith("$") or f" {_MARK}" in f" {word}"
                if word.endswith(_MARK) and starts_a_word:
                    return levels
                if isinstance(event, yaml.CollectionEndEvent):
                    levels.pop()
                if levels:
                    levels[-1].take(word)
            if len(levels) > MAX_DEPTH:
                break
    return None
