"""Reads a spec without its half-typed lines. Every other character keeps its line and column."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from archspec.diagnostics import Diagnostic, Position, Source, SpecError
from archspec.spec import Spec
from archspec.spec.files import Unsaved

_MOST_TRIES = 24
_MOST_READ = 400_000  # characters over all tries, so that a large file does not stall an editor
_MOST_UNBALANCED = 2
_ITEM = re.compile(r" *(- +)*-(?= |$)")
_BLANK_STEP = " ~"  # it fails to build, so no size after it is trusted

# What can follow from the loss of a step: its name, or its use of a parameter, is gone.
_CONSEQUENCES = ("unknown-step", "bad-step", "unknown-parameter")


class Recovery(NamedTuple):
    spec: Spec
    only_steps: bool  # nothing else was left out

    def leaves_standing(self, found: Diagnostic) -> bool:
        """Whether a diagnostic of the rest is surely one of the whole too."""
        return self.only_steps and found.severity == "error" and found.code not in _CONSEQUENCES


class _Draft(NamedTuple):
    texts: Unsaved
    only_steps: bool
    error: Diagnostic  # the first that reading it gives


def recover(errors: list[Diagnostic], read: Callable[[Unsaved], Spec]) -> Recovery | None:
    """`read` has raised the `errors`. It takes texts to stand for files."""
    draft = _Draft({}, True, errors[0])
    tries = characters = 0
    while (span := draft.error.span) and span.source.text:
        file, further = os.path.realpath(span.source.name), []
        for text, is_step in _without_a_line(span.source, draft.error):
            tries, characters = tries + 1, characters + len(text)
            texts, only_steps = {**draft.texts, file: text}, draft.only_steps and is_step
            try:
                return Recovery(read(texts), only_steps)
            except SpecError as error:
                if _is_progress(draft.error, error.diagnostics[0]):
                    further.append(_Draft(texts, only_steps, error.diagnostics[0]))
            if tries >= _MOST_TRIES or characters >= _MOST_READ:
                return None
        if not further:
            return None
        draft = further[0]
    return None


def _is_progress(before: Diagnostic, after: Diagnostic) -> bool:
    """Syntax is read from the top, and structure only after all of it."""
    if after.code != "yaml-syntax" or after.file != before.file:
        return True
    if before.code != "yaml-syntax" or not (before.span and after.span):
        return False
    return after.span.start > before.span.start


def _without_a_line(source: Source, error: Diagnostic) -> Iterator[tuple[str, bool]]:
    """Texts that each lack one suspect line, and whether a blank step has taken its place."""
    for number in _suspects(source, error):
        last = _end_of_body(source, number)
        if item := _ITEM.match(source.lines[number - 1]):
            yield _blanked(source, number, last, item[0] + _BLANK_STEP), True
        yield _blanked(source, number, number), False
        if last > number:
            yield _blanked(source, number, last), False


def _suspects(source: Source, error: Diagnostic) -> list[int]:
    """YAML notices an open bracket or quote only further down, so such lines come first."""
    line = min(error.line or 1, len(source.lines))
    if error.code != "yaml-syntax":
        return [line]
    above = [n for n in range(line, 0, -1) if _content(source.lines[n - 1])]
    unbalanced = [n for n in above if _is_unbalanced(source.lines[n - 1])]
    return list(dict.fromkeys([*unbalanced[:_MOST_UNBALANCED], *above[:3]]))


def _content(line: str) -> str:
    return re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()


def _is_unbalanced(line: str) -> bool:
    text = _content(line)
    opened, closed = (sum(map(text.count, signs)) for signs in ("[{", "]}"))
    quotes = text.count('"') % 2 or len(re.findall(r"\B'|'\B", text)) % 2
    return opened > closed or bool(quotes)


def _end_of_body(source: Source, number: int) -> int:
    """The last of the lines that are indented under this one."""
    last, depth = number, _indent(source.lines[number - 1])
    for following, line in enumerate(source.lines[number:], number + 1):
        if _content(line):
            if _indent(line) <= depth:
                break
            last = following
    return last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _blanked(source: Source, first: int, last: int, stand_in: str = "") -> str:
    start = source.offset(Position(first, 1))
    end = source.offset(Position(last, len(source.lines[last - 1]) + 1))
    return source.text[:start] + stand_in + "\n" * (last - first) + source.text[end:]
