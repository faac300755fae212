"""A diagnostic, and the place in a file that it points at."""

import re
from dataclasses import dataclass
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
# `allow` also takes the errors for what release 0.1.0 built, and then builds that.
AllowedCode = Literal[WarningCode, "ambiguous-branch", "ambiguous-in"]
Code = ErrorCode | WarningCode


@dataclass(frozen=True, eq=False)
class Source:
    """A file's text, or a value from the command line, under the name shown to the user."""

    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return re.split("\r\n|[\r\n\x85\u2028\u2029]", self.text)  # YAML's line breaks


class Span(NamedTuple):
    """A stretch of one line. Lines and columns count from 1."""

    source: Source
    line: int = 1
    column: int = 1
    width: int = 1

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


@dataclass(frozen=True)
class Diagnostic:
    code: Code
    message: str
    span: Span | None = None
    label: str = ""
    notes: tuple[Note, ...] = ()
    help: str | None = None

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
        notes = [
            {"message": text}
            | ({"file": span.source.name, "line": span.line, "column": span.column} if span else {})
            for text, span in self.notes
        ]
        fields = ("severity", "code", "message", "file", "line", "column", "label", "help")
        return {name: getattr(self, name) for name in fields} | {"notes": notes}
