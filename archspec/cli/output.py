"""Results go to standard output, and diagnostics to standard error."""

import codecs
import io
import json
import sys
from collections.abc import Iterable
from typing import Any

import click

from archspec.diagnostics import ArchspecError, Diagnostic, render

_ASCII = dict(zip("×→─│├└█·…–", ["x", ">", "-", "|", "|", "`", "#", ".", ".", "-"], strict=True))


def prepare_streams() -> None:
    """On a console that is not UTF-8, draw with ASCII where a character is missing."""

    def stand_in(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        missing = error.object[error.start : error.end]
        return "".join(_ASCII.get(c, "?") for c in missing), error.end

    codecs.register_error("archspec", stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="archspec")


def echo(text: str, err: bool = False) -> None:
    # Naming the stream stops click from rewrapping an ASCII one as UTF-8.
    click.echo(text, file=sys.stderr if err else sys.stdout)


def print_json(result: Any) -> None:
    echo(json.dumps(result, indent=2))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        text = render(diagnostic, lambda text, colour: click.style(text, fg=colour, bold=True))
        echo(f"{text}\n" if diagnostic.span else text, err=True)


def report_error(error: ArchspecError | OSError, as_json: bool) -> None:
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        error = ArchspecError(f"{where}{error.strerror or error}")
    if as_json:
        print_json({"ok": False, "diagnostics": [d.as_dict() for d in error.diagnostics]})
    else:
        print_diagnostics(error.diagnostics)
