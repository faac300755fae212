"""A diagnostic as text, in the manner of rustc."""

from collections.abc import Callable, Iterator
from itertools import groupby
from unicodedata import east_asian_width

from archspec.diagnostics.message import Diagnostic, Note, Span
from archspec.diagnostics.words import printable

Paint = Callable[[str, str], str]  # (text, colour name) -> styled text
_MAX_WIDTH = 120  # longer source lines are cut around the mark


def render(diagnostic: Diagnostic, paint: Paint = lambda text, _: text) -> str:
    colour = "red" if diagnostic.severity == "error" else "yellow"
    code = "" if diagnostic.code == "bad-input" else f"[{diagnostic.code}]"
    if diagnostic.span:  # a line break here can only come from the user's text
        message = printable(diagnostic.message)
    else:
        message = "\n".join(map(printable, diagnostic.message.split("\n")))
    lines = [f"{paint(diagnostic.severity + code, colour)}: {message}"]

    marks = [Note(diagnostic.label, diagnostic.span), *diagnostic.notes]
    placed = [(span, text) for text, span in marks if span]
    margin = " " * max((len(str(span.line)) for span, _ in placed), default=1)
    for source in dict.fromkeys(span.source for span, _ in placed):
        here = [mark for mark in placed if mark[0].source is source]
        lines.append(f"{margin}{paint('-->', 'blue')} {printable(str(here[0][0]))}")
        if source.text:
            lines.extend(_excerpt(here, diagnostic.span, margin, colour, paint))

    remarks = [("note", text) for text, span in diagnostic.notes if not span]
    if diagnostic.help:
        remarks.append(("help", diagnostic.help))
    for kind, text in remarks:
        lines.append(f"{margin} {paint('=', 'blue')} {paint(kind, 'cyan')}: {printable(text)}")
    return "\n".join(lines)


def _excerpt(
    marks: list[tuple[Span, str]], primary: Span | None, margin: str, colour: str, paint: Paint
) -> Iterator[str]:
    """The marked lines of one file, each mark underlined and labelled."""
    bar = paint(f"{margin} |", "blue")
    yield bar
    previous = None
    in_order = sorted(marks, key=lambda mark: mark[0].start)
    for number, group in groupby(in_order, key=lambda mark: mark[0].line):
        on_line = list(group)
        first = on_line[0][0]
        text = first.source_line.replace("\t", " ")
        start = max(0, first.column - _MAX_WIDTH // 2) if len(text) > _MAX_WIDTH else 0
        text = text[start : start + _MAX_WIDTH]
        if previous is not None and number > previous + 1:
            yield paint("...", "blue")
        previous = number
        yield f"{paint(f'{number:>{len(margin)}} |', 'blue')} {printable(text)}".rstrip()
        for span, label in on_line:
            offset = span.column - 1 - start
            sign, tint = ("^", colour) if span == primary else ("-", "blue")
            underline = sign * max(1, _display_width(text[offset : offset + span.width]))
            mark = paint(f"{underline} {printable(label)}".rstrip(), tint)
            yield f"{bar} {' ' * _display_width(text[:offset])}{mark}"


def _display_width(text: str) -> int:
    """Terminal columns. Wide (W) and full-width (F) characters take two."""
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in printable(text))
