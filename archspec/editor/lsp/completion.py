"""The words that fit at the cursor."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind
from pydantic import BaseModel

from archspec.diagnostics import Position, printable
from archspec.editor.lsp import names, roles
from archspec.editor.lsp.cursor import Cursor, cursor_at
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.reference import defaults_of, markdown, reference, value_text
from archspec.editor.lsp.steps import shape_range
from archspec.network import Node
from archspec.spec import Spec, shipped_specs
from archspec.spec.files import SUFFIXES
from archspec.spec.steps import COMMON_DESCRIPTIONS, Signature, callees, signature_of

_MOST_OFFERS = 500
_MOST_FOLDER_ENTRIES = 5_000  # that are searched for specs
_BUILT_IN = {
    "in": "the channels that enter the block",
    "shape": "the shape that enters the block",
    "i": "the number of the repetition",
}


class Offer(NamedTuple):
    word: str
    kind: Kind
    detail: str = ""
    documentation: str = ""  # as Markdown
    takes_value: bool = False


def completions(document: Document, position: Position) -> list[types.CompletionItem]:
    cursor = cursor_at(document, position)
    if cursor is None:
        return []
    role = roles.role_at(document, cursor)
    if role is None:
        return []
    typed = cursor.typed
    if isinstance(role, roles.EarlierStep | roles.StepPath):
        typed = typed.rpartition(".")[2]
    elif isinstance(role, roles.SpecName):
        typed = typed.rpartition("/")[2]
    start = position._replace(column=position.column - len(typed))
    replaced = document.positions.range(start, position)
    after = document.source.lines[position.line - 1][position.column - 1 :]
    has_colon = after[len(cursor.word) - len(cursor.typed) :].startswith(":")

    offers = {offer.word: offer for offer in _offers(document, cursor, role)}
    if cursor.is_key and cursor.levels:
        present = cursor.levels[-1].earlier
        offers = {word: offer for word, offer in offers.items() if word not in present}
    return [
        types.CompletionItem(
            offer.word,
            kind=offer.kind,
            detail=printable(offer.detail) or None,
            documentation=markdown(offer.documentation) if offer.documentation else None,
            sort_text=f"{number:03}",
            text_edit=types.TextEdit(
                replaced, f"{offer.word}: " if offer.takes_value and not has_colon else offer.word
            ),
        )
        for number, offer in enumerate(islice(offers.values(), _MOST_OFFERS))
    ]


def _offers(document: Document, cursor: Cursor, role: roles.Role) -> Iterator[Offer]:
    spec = roles.spec_of(document)
    match role:
        case roles.KeyOf(model):
            yield from _keys(model)
        case roles.ValueOf(model, key):
            yield from (Offer(word, Kind.EnumMember) for word in _choices(model, key))
        case roles.ArgumentOf(signatures):
            yield from _arguments(signatures)
        case roles.Callee():
            yield from _callees(spec, cursor.block)
        case roles.CalleeAsValue() if cursor.typed[:1].isalpha():
            yield from _callees(spec, cursor.block)
        case roles.Variable():
            for name, value in names.parameters_at(spec, cursor).items():
                yield Offer(f"${name}", Kind.Variable, value_text(value.plain()))
            yield from (Offer(f"${name}", Kind.Variable, text) for name, text in _BUILT_IN.items())
        case roles.Parameter():  # offer the parameters that this file inherits
            for name, value in spec.params.items():
                if not document.has(value.place):
                    yield Offer(name, Kind.Variable, value_text(value.plain()), takes_value=True)
        case roles.EarlierStep():
            yield from _paths(names.earlier_steps(document, cursor.position), cursor.typed)
        case roles.StepPath():
            yield from _paths(names.top_steps(document), cursor.typed)
        case roles.SpecName():
            yield from _spec_names(Path(document.path), cursor.typed)


def _keys(model: type[BaseModel]) -> Iterator[Offer]:
    for name, field in model.model_fields.items():
        has_default = not field.is_required() and field.default_factory is None and field.default
        detail = f"by default {value_text(field.default)}" if has_default else ""
        yield Offer(name, Kind.Property, detail, field.description or "", takes_value=True)


def _arguments(signatures: list[Signature]) -> Iterator[Offer]:
    for signature in signatures:
        for name, default in defaults_of(signature).items():
            if name in signature.required:
                detail = "required"
            else:
                detail = f"by default {default}" if default else ""
            yield Offer(name, Kind.Property, detail, reference(signature), takes_value=True)
    for name, description in COMMON_DESCRIPTIONS.items():
        yield Offer(name, Kind.Property, "of any step", description, takes_value=True)


def _callees(spec: Spec, inside: str | None) -> Iterator[Offer]:
    """Offer the blocks, then the ops and containers. A block is not offered inside itself."""
    for name in dict.fromkeys([*spec.blocks, *callees(spec)]):
        signature = signature_of(spec, name, inside)
        if signature is None:
            continue
        if not signature.block:
            detail = "op" if signature.op else "container"
            yield Offer(name, Kind.Function, detail, reference(signature))
        elif name != inside:
            yield Offer(name, Kind.Class, "block", reference(signature))


def _paths(steps: list[Node], typed: str) -> Iterator[Offer]:
    """The next part of a dotted path."""
    *parts, _ = typed.split(".")
    if parts:
        steps = names.descend(steps, [*parts, "*"])
    by_name: dict[str, list[Node]] = {}
    for node in steps:
        by_name.setdefault(node.name or "", []).append(node)
    for name, nodes in by_name.items():
        shapes = shape_range([node.output for node in nodes])
        detail = f"{nodes[0].kind} → {shapes}" if shapes else nodes[0].kind
        yield Offer(name, Kind.Reference, detail)


def _spec_names(file: Path, typed: str) -> Iterator[Offer]:
    inner = typed.rpartition("/")[0]
    folder = file.parent / inner
    try:
        with os.scandir(folder) as listing:
            entries = sorted(entry.name for entry in islice(listing, _MOST_FOLDER_ENTRIES))
    except OSError:
        entries = []
    for name in entries:
        if name.endswith(SUFFIXES) and folder / name != file and name.isprintable():
            yield Offer(name, Kind.File)
    if not inner:
        yield from (Offer(name, Kind.Module, "shipped spec") for name in shipped_specs())


@cache
def _choices(model: type[BaseModel], key: str) -> list[str]:
    """The words that a field takes, from its JSON Schema."""
    if key not in model.model_fields:
        return []
    return list(dict.fromkeys(_words_in(model.model_json_schema()["properties"][key])))


def _words_in(schema: dict[str, Any]) -> Iterator[str]:
    if "const" in schema or "enum" in schema:
        yield from (value_text(word) for word in schema.get("enum") or [schema["const"]])
    elif schema.get("type") == "boolean":
        yield from ("true", "false")
    for option in schema.get("anyOf", []):
        yield from _words_in(option)
    if items := schema.get("items"):
        yield from _words_in(items)
