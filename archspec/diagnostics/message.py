"""A diagnostic, and the place in a file that it points at."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

# Codes are stable: programs match on them. docs/errors.md has an example of each.
ErrorCode = Literal[
    "bad-input",
    "file",
    "yaml-syntax",
    "duplicate-key",
    "limit",
    "cycle",
    "unknown-key",
    "missing-key",
    "bad-value",
    "bad-step",
    "bad-name",
    "duplicate-name",
    "bad-expression",
    "unknown-op",
    "unknown-parameter",
    "unknown-step",
    "bad-shape",
    "input-too-small",
    "shape-mismatch",
    "unmet-expectation",
    "ambiguous-branch",
    "ambiguous-in",
]
WarningCode = Literal[
    "unused-block",
    "unused-parameter",
    "idle-override",
    "bias-before-norm",
    "stride-skips-pixels",
    "needless-shortcut",
    "discarded-result",
    "odd-input",
    "norm-across-tokens",
    "odd-momentum",
]
# `allow` also takes two errors that release 0.1.0 did not have. Allowing one builds as 0.1.0 did.
AllowedCode = Literal[WarningCode, "ambiguous-branch", "ambiguous-in"]
Code = ErrorCode | WarningCode

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML has them


@dataclass(frozen=True, eq=False)
class Source:
    """A file's text, or a value from the command line, under the name shown to the user."""

    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_BREAK.finditer(self.text))]

    def offset(self, position: "Position") -> int:
        """The index in `text` of a position, or of the end of its line if that is shorter."""
        if position.line > len(self.lines):
            return len(self.text)
        column = min(position.column - 1, len(self.lines[position.line - 1]))
        return self._line_starts[position.line - 1] + column

    def position(self, offset: int) -> "Position":
        line = bisect_right(self._line_starts, offset)
        return Position(line, offset - self._line_starts[line - 1] + 1)


class Position(NamedTuple):
    """Lines and columns count from 1. A column is one character."""

    line: int
    column: int


class Span(NamedTuple):
    """A stretch of text. A terminal underlines `width` characters of its first line."""

    source: Source
    line: int = 1
    column: int = 1
    width: int = 1
    until: Position | None = None  # where it ends, if it goes on past `width`

    @property
    def start(self) -> Position:
        return Position(self.line, self.column)

    @property
    def end(self) -> Position:
        """Just after its last character."""
        return self.until or Position(self.line, self.column + self.width)

    @property
    def source_line(self) -> str:
        lines = self.source.lines
        return lines[self.line - 1] if self.line <= len(lines) else ""

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class Note(NamedTuple):
    """A remark under the message or, with a span, a label on the source."""

    text: str
    span: Span | None = None


class Repair(NamedTuple):
    """A change that cures a diagnostic: arguments for steps, or another input."""

    title: str
    steps: tuple[Span, ...] = ()
    arguments: dict[str, Any] | None = None
    input: tuple[int, ...] | None = None
    is_safe: bool = False  # whether it changes only the faulty step


class TextEdit(NamedTuple):
    """Text to put in place of what lies from `start` up to `end`."""

    start: Position
    end: Position
    text: str


class Fix(NamedTuple):
    """Edits to one file, after which the spec was checked again and the diagnostic was gone."""

    title: str
    source: Source
    edits: tuple[TextEdit, ...]
    is_safe: bool = True  # whether it may be applied without asking, if it is the only fix

    @property
    def file(self) -> str:
        return self.source.name

    def apply(self, text: str | None = None) -> str:
        """Return the file's text with the edits made."""
        text = self.source.text if text is None else text
        for start, end, new in sorted(self.edits, reverse=True):
            text = text[: self.source.offset(start)] + new + text[self.source.offset(end) :]
        return text

    def as_dict(self) -> dict[str, Any]:
        edits = [
            {**start._asdict(), **_end_fields(end), "text": text} for start, end, text in self.edits
        ]
        return {"title": self.title, "file": self.file, "safe": self.is_safe, "edits": edits}


@dataclass(frozen=True)
class Diagnostic:
    code: Code
    message: str
    span: Span | None = None
    label: str = ""
    notes: tuple[Note, ...] = ()
    help: str | None = None
    repairs: tuple[Repair, ...] = field(default=(), compare=False, repr=False)
    fixes: tuple[Fix, ...] = field(default=(), compare=False)  # `analyze` fills them in

    @property
    def severity(self) -> str:
        return "warning" if self.code in get_args(WarningCode) else "error"

    @property
    def file(self) -> str | None:
        return self.span.source.name if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def as_dict(self) -> dict[str, Any]:
        notes = []
        for text, span in self.notes:
            note: dict[str, Any] = {"message": text}
            if span:
                note |= {"file": span.source.name, "line": span.line, "column": span.column}
            notes.append(note)
        fields = ("severity", "code", "message", "file", "line", "column", "label", "help")
        return (
            {name: getattr(self, name) for name in fields}
            | _end_fields(self.span.end if self.span else None)
            | {"notes": notes, "fixes": [fix.as_dict() for fix in self.fixes]}
        )


def _end_fields(end: Position | None) -> dict[str, int | None]:
    return {"end_line": end.line if end else None, "end_column": end.column if end else None}
