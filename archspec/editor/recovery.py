"""Reads a spec without its half-typed lines. Every other character keeps its line and column."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from archspec.diagnostics import Diagnostic, Position, Source, SpecError
from archspec.spec import Spec
from archspec.spec.files import Unsaved

_MOST_TRIES = 40
_MOST_READ = 400_000  # characters over all tries, so that a large file does not stall an editor
_MOST_UNBALANCED = 2  # suspect lines with an open bracket or quote
_MOST_NEAREST = 3  # suspect lines at and above the error
_ITEM = re.compile(r" *(- +)*-(?= |$)")
_KEY = re.compile(r" *\S+:(?= |$)")
_BLANK_STEP = " ~"
_UNKNOWN_ENTRY = "half_typed: 0"

# What can follow from the loss of a step: its name, or its use of a parameter, is gone.
_CONSEQUENCES = ("unknown-step", "bad-step", "unknown-parameter")


class Recovery(NamedTuple):
    spec: Spec
    only_steps: bool  # nothing else was left out

    def leaves_standing(self, found: Diagnostic) -> bool:
        """Whether a diagnostic of the recovered spec surely holds for the original too."""
        return self.only_steps and found.severity == "error" and found.code not in _CONSEQUENCES


class _Draft(NamedTuple):
    texts: Unsaved
    only_steps: bool
    error: Diagnostic  # the first that reading it gives


def recover(errors: list[Diagnostic], read: Callable[[Unsaved], Spec]) -> Recovery | None:
    """Blank suspect lines until the spec can be read. Return None if that fails.

    `read` reads the spec with the given texts in place of its files, and has raised the `errors`.
    """
    draft = _Draft({}, True, errors[0])
    tries = characters = 0
    while (span := draft.error.span) and span.source.text:
        file = os.path.realpath(span.source.name)
        further = []
        for text, is_step in _without_a_line(span.source, draft.error):
            tries += 1
            characters += len(text)
            texts = {**draft.texts, file: text}
            only_steps = draft.only_steps and is_step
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
    """Whether reading got further. Syntax is read from the top, and structure only after that."""
    if after.code != "yaml-syntax" or after.file != before.file:
        return True
    if before.code != "yaml-syntax" or not (before.span and after.span):
        return False
    return after.span.start > before.span.start


def _without_a_line(source: Source, error: Diagnostic) -> Iterator[tuple[str, bool]]:
    """Texts that each lack one suspect line, and whether a blank step has taken its place."""
    for number in _suspects(source, error):
        last = _end_of_body(source, number)
        for stand_in in _stand_ins(source, number):
            yield _blanked(source, number, last, stand_in), stand_in.endswith(_BLANK_STEP)
        yield _blanked(source, number, number), False
        if last > number:
            yield _blanked(source, number, last), False


def _stand_ins(source: Source, number: int) -> Iterator[str]:
    """Yield replacements for a line. They parse but do not build, so no later size is trusted."""
    line = source.lines[number - 1]
    depth = _indent(line.expandtabs())
    above = (_ITEM.match(source.lines[n]) for n in range(number - 2, -1, -1))
    neighbour = next((item[0] for item in above if item and len(item[0]) <= depth + 1), None)
    if item := _ITEM.match(line):
        yield item[0] + _BLANK_STEP
    if neighbour and depth and (line.lstrip().startswith("-") or depth <= len(neighbour) + 1):
        yield neighbour + _BLANK_STEP  # a step without its dash, or indented wrongly
    elif key := _KEY.match(line):
        if closers := _closers(_content(line)):  # its other entries still hold
            yield line[: _indent(line)] + _content(line) + " " + closers
        yield f"{key[0]} {{{_UNKNOWN_ENTRY}}}"
    elif not item:
        yield " " * depth + _UNKNOWN_ENTRY


def _closers(text: str) -> str:
    """Return a `}` for each open brace, or "" within a list, which may yet get more items."""
    open_brackets = []
    for character in text:
        if character in "[{":
            open_brackets.append(character)
        elif character in "]}" and open_brackets:
            open_brackets.pop()
    return "" if "[" in open_brackets else "}" * len(open_brackets)


def _suspects(source: Source, error: Diagnostic) -> list[int]:
    """Return the numbers of the lines that may have caused the error.

    YAML notices an open bracket or quote only further down, so such lines come first.
    """
    line = min(error.line or 1, len(source.lines))
    if error.code != "yaml-syntax":
        return [line]
    above = [n for n in range(line, 0, -1) if _content(source.lines[n - 1])]
    unbalanced = [n for n in above if _is_unbalanced(source.lines[n - 1])]
    return list(dict.fromkeys([*unbalanced[:_MOST_UNBALANCED], *above[:_MOST_NEAREST]]))


def _content(line: str) -> str:
    return re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()


def _is_unbalanced(line: str) -> bool:
    text = _content(line)
    opened = text.count("[") + text.count("{")
    closed = text.count("]") + text.count("}")
    double_quotes = text.count('"')
    single_quotes = len(re.findall(r"\B'|'\B", text))  # without apostrophes inside words
    return opened > closed or double_quotes % 2 == 1 or single_quotes % 2 == 1


def _end_of_body(source: Source, number: int) -> int:
    """The last of the lines that are indented under this one."""
    last = number
    depth = _indent(source.lines[number - 1])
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
