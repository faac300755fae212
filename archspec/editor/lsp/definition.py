"""Where the word at the cursor is defined, in this file or another."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from archspec.diagnostics import Position, Source, Span, SpecError
from archspec.editor.lsp import names, roles
from archspec.editor.lsp.cursor import Cursor, cursor_at
from archspec.editor.lsp.document import Document
from archspec.network import Node
from archspec.spec.files import locate
from archspec.spec.steps import signature_of

_MOST_PLACES = 20


def definitions(document: Document, position: Position) -> list[types.Location]:
    cursor = cursor_at(document, position)
    if not (cursor and cursor.word and document.kind == "spec"):
        return []
    spans = list(dict.fromkeys(_places(document, cursor)))
    return [document.location(span) for span in spans[:_MOST_PLACES]]


def _places(document: Document, cursor: Cursor) -> Iterator[Span]:
    spec = roles.spec_of(document)
    word = cursor.word
    match roles.role_at(document, cursor):
        case roles.Variable() if value := names.parameters_at(spec, cursor).get(word[1:]):
            yield value.place
        case roles.Parameter():
            inherited = (each.replaced for each in spec.overrides if each.name == word)
            yield from (value.place for value in inherited if value)
        case roles.Callee() | roles.CalleeAsValue():
            signature = signature_of(spec, word, cursor.block)
            if signature and signature.block:
                yield signature.block.span
        case roles.ArgumentOf(signatures):
            blocks = (each.block for each in signatures if each.block)
            yield from (block.params[word].place for block in blocks if word in block.params)
        case roles.EarlierStep():
            visible = names.earlier_steps(document, cursor.position)
            first = word.split(".")[0]
            innermost = [node for node in visible if node.name == first][:1]
            yield from map(_name_of, names.descend(innermost, word.split(".")))
        case roles.StepPath():
            yield from map(_name_of, names.steps_at(document, word))
        case roles.SpecName():
            yield from _file(document, cursor)


def _name_of(node: Node) -> Span:
    return node.arguments["name"].span if "name" in node.arguments else node.span


def _file(document: Document, cursor: Cursor) -> Iterator[Span]:
    """A file's name may hold any character, so it is taken from the YAML and not from the word."""
    spec = roles.spec_of(document)
    values = spec.written.walk() if spec.written else ()
    here = (v.text for v in values if v.text and v.span.start <= cursor.position <= v.span.end)
    with suppress(SpecError):
        path = locate(next(here, cursor.word), Path(document.path), spec.span, document.unsaved)
        yield Span(Source(str(path), ""))
