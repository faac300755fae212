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
        """Record a finished node, which in a mapping is a key and a value by turns."""
        if self.is_mapping and self.key is None:
            self.key = text
        elif self.key is not None:
            self.earlier[self.key] = text
            self.key = None


class Cursor(NamedTuple):
    levels: list[Level]
    word: str  # the word at the cursor; a dotted path ends with the part that the cursor is in
    typed: str  # the part of the word before the cursor
    position: Position

    @property
    def keys(self) -> list[str]:
        """The keys that lead from the top of the file to the cursor. Lists add none."""
        return [level.key for level in self.levels if level.key is not None]

    @property
    def is_key(self) -> bool:
        return not self.levels or (self.levels[-1].is_mapping and self.levels[-1].key is None)

    @property
    def block(self) -> str | None:
        """The name of the block that the cursor is in."""
        keys = self.keys
        return keys[1] if len(keys) > 1 and keys[0] == "blocks" else None


def cursor_at(document: Document, position: Position) -> Cursor | None:
    """Return the context of a position, or None in a comment or after text that cannot be read."""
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
    sources = [document.source]
    if spec := document.analysis.spec:
        sources.append(spec.span.source)  # this lacks the lines that could not be read
    for source in sources:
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
    """Return the collections that are open at the mark, or None if the parser never meets it."""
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
