"""Turns YAML's complaints into the mistake that was made, with the right spelling."""

import re

import yaml
from yaml.reader import ReaderError

from archspec.diagnostics import Note, Source, Span, SpecError, fault

_BARE_VALUE = re.compile(r"(\w+:\s+)?([^\s{}\[\],:\"'][^{}\[\],:\"']*)?$")


def unreadable(error: ReaderError, data: str | bytes, name: str) -> SpecError:
    text = data if isinstance(data, str) else data.decode(errors="replace")
    decoded = error.encoding == "unicode"  # then the position counts characters, not bytes
    before = text[: error.position] if decoded else text[: max(text.find("\ufffd"), 0)]
    line = before.count("\n") + 1
    column = len(before) - before.rfind("\n")
    span = Span(Source(name, text), line, column)
    if decoded and error.character:
        return fault("file", f"the control character U+{error.character:04X} is not allowed", span)
    return fault("file", "this file is not UTF-8 text", span, help="save it as UTF-8")


def malformed(error: yaml.MarkedYAMLError, source: Source) -> SpecError:
    span = _span(error.problem_mark, source)
    line = span.source_line
    indent = line[: len(line) - len(line.lstrip(" \t-"))]
    if "\t" in indent:
        span = span._replace(column=line.index("\t") + 1)
        message = f"line {span.line} is indented with a tab"
        return fault("yaml-syntax", message, span, help="YAML indents with spaces only")

    opened = _span(error.context_mark or error.problem_mark, source)
    notes = [Note(str(error.context), opened)] if error.context and opened != span else []
    return fault("yaml-syntax", f"invalid YAML: {error.problem}", span, *notes, help=_advice(span))


def _advice(span: Span) -> str | None:
    """Guess the mistake from the text around `span`. The slices keep each search quick."""
    line, at = span.source_line, span.column - 1
    if line.startswith("```"):
        return "remove the ``` lines, which belong to Markdown"
    if "${" in line:
        return "write a parameter as `$name`, without braces"
    if path := re.search(r"\bat:\s+(\*[^\s,}]*|[\w.*]*\[[^\]]*\][^\s,}]*)", line[:400]):
        return f'put this path in quotes: `at: "{path[1]}"`'
    before = _BARE_VALUE.search(line, max(0, at - 200), at)
    if line[at : at + 1] == "[" and before and before[2]:  # as in `{out: $widths[0]}`
        return _advise_quotes(line, before.start(2))
    if match := re.search(r"\[[^\[\]]*\]\s*[\[*+].*\$", line[:400]):  # as in `[1, 2][$i]`
        return _advise_quotes(line, match.start())
    for text in span.source.lines[max(0, span.line - 2) : span.line]:
        if match := re.match(r"[\s-]*(\w+):([^\s:]+|[{\[].*)\s*$", text):
            return f"put a space after the colon: `{match[1]}: {match[2]}`"
    if line[at : at + 1] == ":" and ": " in line[:at]:
        return 'text that holds a colon needs "quotes"; arguments on one line need {braces}'
    return "check the indentation, and that every bracket and quote is closed"


def cut_at_comma(span: Span) -> SpecError:
    """Inside {...} or [...], YAML ends a bare value at any comma, even within parentheses."""
    line, start = span.source_line, span.column - 1
    text = _whole_value(line, start)
    if re.fullmatch(r"\([^()]*\)", text):
        listed = ", ".join(part.strip() for part in text[1:-1].split(",") if part.strip())
        help = f"lists take square brackets: `[{listed}]`"
    else:
        help = _advise_quotes(line, start)
    message = "this value ends before its parenthesis is closed"
    return fault("yaml-syntax", message, span._replace(width=len(text)), help=help)


def unspaced(text: str, span: Span) -> SpecError:
    key, value = re.split(r"\s*[:=]\s*", text, maxsplit=1)
    message = "a key and its value are separated by a colon and a space"
    return fault("yaml-syntax", message, span, help=f"write `{key}: {value}`")


def _advise_quotes(line: str, start: int) -> str:
    key = re.search(r"\w+:\s+$", line[max(0, start - 80) : start])
    spelled = f'{key[0] if key else ""}"{_whole_value(line, start)}"'
    return f"put this expression in quotes: `{spelled}`"


def _whole_value(line: str, start: int) -> str:
    """The text from `start` to the first comma or closing bracket that is not its own."""
    text = line[start : start + 200].split(" #")[0]
    depth = 0
    for index, character in enumerate(text):
        if character in "([":
            depth += 1
        elif character in ")]":
            depth -= 1
        if depth < 0 or character == "}" or (character == "," and not depth):
            return text[:index].strip()
    return text.strip()


def _span(mark: yaml.Mark | None, source: Source) -> Span:
    if mark is None:
        return Span(source)
    last = len(source.text.rstrip().splitlines())
    if mark.line >= last > 0:  # at the end of the file: point after its last word
        return Span(source, last, len(Span(source, last).source_line) + 1)
    return Span(source, mark.line + 1, mark.column + 1)
