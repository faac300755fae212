"""Reads YAML into Values.

It works on the parser's events, so that limits apply before any depth or size is paid for, and
no tag can ever construct an object.
"""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import Reader, ReaderError

from archspec.diagnostics import Findings, Note, Position, Source, Span, fault, quote
from archspec.syntax import typos
from archspec.syntax.value import CONSTANTS, FLOAT, INTEGER, Value

MAX_BYTES = 1_000_000
MAX_DEPTH = 200  # a level of steps takes up to three levels of YAML
MAX_VALUES = 250_000  # with aliases written out
MAX_DIGITS = 18


def read_yaml(path: str | Path, named_at: Span | None = None) -> Value:
    """Read a file. `named_at` is where another file asked for it."""
    start = Span(Source(str(path), ""))
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise fault("file", f"cannot read {path}: {error.strerror}", named_at or start) from None
    require_small(data, str(path), named_at)
    return parse_yaml(data, str(path))


def require_small(data: str | bytes, name: str, named_at: Span | None = None) -> None:
    if len(data) > MAX_BYTES:
        span = named_at or Span(Source(name, ""))
        raise fault("limit", f"{name} is larger than the limit of 1 MB", span)


def parse_yaml(data: str | bytes, name: str) -> Value:
    try:
        text = Reader(data).buffer[:-1].removeprefix("\ufeff")
    except ReaderError as error:
        raise typos.unreadable(error, data, name) from None
    source = Source(name, text.replace("\xa0", " "))  # text from a web page has no-break spaces
    try:
        return _Composer(source).document()
    except yaml.MarkedYAMLError as error:
        raise typos.malformed(error, source) from None


class _Composer:
    """Builds Values from the parser's events."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.events: Any = yaml.parse(source.text, Loader=yaml.CSafeLoader)
        self.anchors: dict[str, tuple[Value, int, int]] = {}  # with its size and height
        self.count = 0  # the values so far, with aliases written out
        self.deepest = 0  # the greatest depth within the value that is being read
        self.findings = Findings()

    def document(self) -> Value:
        documents = [
            self.value(next(self.events), depth=0, in_flow=False)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        documents = [document for document in documents if document.data is not None]
        self.findings.raise_any()
        if len(documents) > 1:
            raise fault(
                "yaml-syntax",
                "a second YAML document starts here",
                documents[1].span,
                help="remove the `---` above, or give each document its own file",
            )
        return documents[0] if documents else Value(None, Span(self.source))

    def span(self, event: Any) -> Span:
        start, end = event.start_mark, event.end_mark
        line, column = start.line + 1, start.column + 1
        if end.line == start.line:
            return Span(self.source, line, column, max(end.column - start.column, 1))
        return Span(self.source, line, column, until=_position(end))

    def grow(self, size: int, depth: int, span: Span) -> None:
        """Count `size` more values that reach down to `depth`, and enforce the limits."""
        self.count += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise fault("limit", f"the YAML nests deeper than the limit of {MAX_DEPTH}", span)
        if self.count > MAX_VALUES:
            message = f"the file holds over {MAX_VALUES:,} values, the limit, counting each alias"
            raise fault("limit", f"{message} in full", span)

    def value(self, event: Any, depth: int, in_flow: bool) -> Value:
        span = self.span(event)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), depth, span)
        if event.tag:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            message = f"YAML tags such as {quote(tag)} are not allowed"
            raise fault("yaml-syntax", message, span, help="write the plain value, without the tag")

        count_before = self.count
        deepest_before = self.deepest
        self.deepest = 0
        self.grow(1, depth, span)
        self.anchors.pop(event.anchor, None)
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, span, in_flow)
        else:
            value = self.collection(event, span, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - count_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return value

    def alias(self, name: str, depth: int, span: Span) -> Value:
        if name not in self.anchors:
            raise fault(
                "yaml-syntax",
                f"the alias {quote('*' + name)} does not follow a finished anchor of that name",
                span,
                help="an anchor comes before its aliases, and cannot contain itself",
            )
        value, size, height = self.anchors[name]
        self.grow(size, depth + height, span)
        return replace(value, key=None)

    def scalar(self, event: yaml.ScalarEvent, span: Span, in_flow: bool) -> Value:
        text = event.value
        if event.style:
            return Value(text, span, text)
        if text in CONSTANTS:
            return Value(CONSTANTS[text], span, text)
        if INTEGER.fullmatch(text):
            if len(text.lstrip("+-").replace("_", "")) > MAX_DIGITS:
                raise fault("limit", f"this number has more than {MAX_DIGITS} digits", span)
            return Value(int(text), span, text)
        if FLOAT.fullmatch(text):
            if text[-1].isalpha() or not math.isfinite(float(text)):  # `.inf`, `.nan` or 1e999
                raise fault("bad-value", f"{quote(text)} is not a finite number", span)
            return Value(float(text), span, text)
        if in_flow and text.count("(") > text.count(")"):
            raise typos.cut_at_comma(span)
        return Value(text, span, text)

    def collection(self, start: Any, span: Span, depth: int) -> Value:
        items = []
        last = start  # the first event of the last item
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.value(event, depth, start.flow_style))
            last = event
        if start.flow_style:
            end = _position(event.end_mark)
        else:  # the parser ends it where the next thing starts, past any comments
            is_nested = isinstance(last, yaml.CollectionStartEvent)
            end = items[-1].span.end if is_nested else _position(last.end_mark)
        if start.flow_style and end.line == span.line:
            span = span._replace(width=end.column - span.column)
        else:
            span = span._replace(until=end)
        if isinstance(start, yaml.SequenceStartEvent):
            return Value(items, span)
        return Value(self.mapping(items[::2], items[1::2]), span)

    def mapping(self, keys: list[Value], values: list[Value]) -> dict[str, Value]:
        own: dict[str, Value] = {}
        for key, value in zip(keys, values, strict=True):
            value.key = key.span
            if isinstance(key.data, list | dict):
                raise fault("yaml-syntax", "a key must be a word, not a collection", key.span)
            if re.match(r"\w+:[{\[]", key.text):  # as in `conv:{out: 8}`
                raise typos.unspaced(key.span.source_line[key.span.column - 1 :], key.span)
            if value.data is None and not value.text:
                value.span = key.span  # a blank has no place of its own
                if ":" in key.text or "=" in key.text:
                    raise typos.unspaced(key.text, key.span)
            if key.text in own:
                with self.findings.collecting():
                    raise fault(
                        "duplicate-key",
                        f"the key {quote(key.text)} is given twice",
                        key.span,
                        Note(f"first on line {own[key.text].place.line}", own[key.text].place),
                        label="given again here",
                        help="keep one of them",
                    )
            own[key.text] = value
        return _merge(own) if "<<" in own else own


def _position(mark: Any) -> Position:
    return Position(mark.line + 1, mark.column + 1)


def _merge(own: dict[str, Value]) -> dict[str, Value]:
    """Apply `<<`: a mapping's own keys win, then the earlier of the merged mappings."""
    merged = own.pop("<<")
    inherited: dict[str, Value] = {}
    for part in merged.data if isinstance(merged.data, list) else [merged]:
        if not isinstance(part.data, dict):
            raise fault("yaml-syntax", "`<<` merges only mappings", merged.place)
        inherited |= {key: value for key, value in part.data.items() if key not in inherited}
    return inherited | own
