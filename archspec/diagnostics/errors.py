"""The exceptions that carry diagnostics, and a collector that keeps each cause once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from archspec.diagnostics.message import Code, Diagnostic, Note, Span
from archspec.diagnostics.render import render
from archspec.diagnostics.words import printable

MAX_ERRORS = 50
_MAX_LISTED = 10


class ArchspecError(Exception):
    """A fault in the user's input. The command line prints it and exits with 1."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.diagnostics = [Diagnostic("bad-input", message, help=help)]

    def __str__(self) -> str:
        return "\n\n".join(map(render, self.diagnostics))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self),), self.__dict__


class SpecError(ArchspecError):
    """A faulty spec or recipe. Without diagnostics, it follows from a fault already reported."""

    def __init__(self, diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics = list(diagnostics)


def fault(
    code: Code,
    message: str,
    span: Span | None,
    *notes: Note,
    label: str = "",
    help: str | None = None,
) -> SpecError:
    """An error with one diagnostic, ready to raise."""
    return SpecError([Diagnostic(code, message, span, label, notes, help)])


def faults(title: str, problems: list[str], help: str | None = None) -> ArchspecError:
    """One error that lists the first of many problems, a line each."""
    shown = [printable(problem) for problem in problems[:_MAX_LISTED]]
    if len(problems) > _MAX_LISTED:
        shown.append(f"and {len(problems) - _MAX_LISTED:,} more")
    return ArchspecError("\n  ".join([f"{title}:", *shown]), help)


class Findings:
    """Diagnostics in the order found. One with the code and span of an earlier one is dropped."""

    def __init__(self) -> None:
        self._found: dict[tuple[Code, Span | None], Diagnostic] = {}

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found.values())

    def __contains__(self, diagnostic: Diagnostic) -> bool:
        return (diagnostic.code, diagnostic.span) in self._found

    def __len__(self) -> int:
        return len(self._found)

    @property
    def full(self) -> bool:
        return len(self._found) >= MAX_ERRORS

    def add(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            if not self.full:
                self._found.setdefault((diagnostic.code, diagnostic.span), diagnostic)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a SpecError from the body and carry on. At MAX_ERRORS, raise them all."""
        try:
            yield
        except SpecError as error:
            self.add(*error.diagnostics)
            if self.full:
                self.raise_any()

    def raise_any(self) -> None:
        if self._found:
            raise SpecError(self) from None
