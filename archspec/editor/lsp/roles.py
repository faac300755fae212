"""What kind of word belongs at the cursor, by the grammar of a spec or a recipe."""

from dataclasses import dataclass
from typing import get_args

from pydantic import BaseModel

from archspec.diagnostics import Span
from archspec.editor.lsp.cursor import Cursor
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.names import steps_at
from archspec.ops import MERGES
from archspec.runs.recipe import Recipe
from archspec.spec import Spec
from archspec.spec.patches import BRING_STEPS, PatchFile
from archspec.spec.schema import BlockFile, Settings, SpecFile
from archspec.spec.steps import HOLD_STEPS, Signature, signature_of


@dataclass(frozen=True)
class KeyOf:
    model: type[BaseModel]


@dataclass(frozen=True)
class ValueOf:
    model: type[BaseModel]
    key: str


@dataclass(frozen=True)
class ArgumentOf:
    signatures: list[Signature]  # a patch may be for several kinds of step


class Callee:
    """An op, a container or a block."""


class CalleeAsValue:
    """The value of a parameter, which may name an op or a block."""


class Variable:
    """A `$name` in an expression."""


class Parameter:
    """The name of one of the spec's parameters."""


class EarlierStep:
    """A path that is looked up from the inside out, as for `use`."""


class StepPath:
    """A path from the top of the network, as for a patch."""


class SpecName:
    """A file, or a shipped spec."""


type Role = (
    KeyOf
    | ValueOf
    | ArgumentOf
    | Callee
    | CalleeAsValue
    | Variable
    | Parameter
    | EarlierStep
    | StepPath
    | SpecName
)


def spec_of(document: Document) -> Spec:
    """Return the document's spec or, if it cannot be read, an empty one that knows the ops."""
    return document.analysis.spec or Spec("", Span(document.source))


def role_at(document: Document, cursor: Cursor) -> Role | None:
    if document.kind == "recipe":
        return _in_model(Recipe, cursor.keys, cursor)
    if cursor.word.startswith("$"):
        return Variable()
    spec = spec_of(document)
    match cursor.keys:
        case ["layers", *keys] | ["blocks", _, "layers", *keys]:
            return _in_steps(spec, keys, cursor)
        case ["defaults", *keys]:
            return _in_steps(spec, keys, cursor)
        case ["patch", *keys]:
            return _in_patch(document, keys, cursor)
        case ["blocks"]:
            return None
        case ["params"]:
            return Parameter()
        case ["params", _] | ["blocks", _, "params", _]:
            return CalleeAsValue()
        case ["blocks", _, *keys]:
            return _in_model(BlockFile, keys, cursor)
        case ["extends"] | ["include"]:
            return SpecName()
        case ["outputs", *_] | ["expect", "steps"]:
            return StepPath()
        case keys:
            return _in_model(SpecFile, keys, cursor)
    return None


def _in_model(model: type[BaseModel], keys: list[str], cursor: Cursor) -> Role | None:
    if not keys:
        return KeyOf(model) if cursor.is_key else None
    field = model.model_fields.get(keys[0])
    if field is None:
        return None
    for option in get_args(field.annotation):
        if isinstance(option, type) and issubclass(option, BaseModel):
            return _in_model(option, keys[1:], cursor)
    return ValueOf(model, keys[0]) if len(keys) == 1 else None


def _in_steps(spec: Spec, keys: list[str], cursor: Cursor) -> Role | None:
    if not keys:
        return Callee()
    signature = signature_of(spec, keys[0], cursor.block)
    if signature is None:
        return None
    keys = keys[1:]
    if _is_followed_by_a_mapping(cursor, len(keys)):
        return _in_arguments(spec, [signature], keys, cursor)
    if signature.arguments:  # its first argument stands alone
        return _in_argument(spec, signature, signature.arguments[0], keys, cursor)
    return None


def _in_arguments(
    spec: Spec, signatures: list[Signature], keys: list[str], cursor: Cursor
) -> Role | None:
    if not keys:
        return ArgumentOf(signatures)
    roles = (_in_argument(spec, each, keys[0], keys[1:], cursor) for each in signatures)
    return next(filter(None, roles), None)


def _in_argument(
    spec: Spec, signature: Signature, argument: str, keys: list[str], cursor: Cursor
) -> Role | None:
    """`keys` lead on from the argument's value."""
    if argument == "when":
        return ValueOf(Settings, argument)
    if signature.block:
        return CalleeAsValue() if argument in signature.arguments else None
    if op := signature.op:
        return EarlierStep() if argument in op.operands() else ValueOf(op, argument)
    if argument == "branches" and _is_followed_by_a_mapping(cursor, len(keys)):
        return _in_steps(spec, keys[1:], cursor) if keys else None  # past the branch's name
    if argument in HOLD_STEPS:
        return _in_steps(spec, keys, cursor)
    if argument == "step":
        return EarlierStep()
    if argument == "file":
        return SpecName()
    return ValueOf(MERGES.get(signature.name, Settings), argument)


def _in_patch(document: Document, keys: list[str], cursor: Cursor) -> Role | None:
    spec = spec_of(document)
    match keys:
        case ["at"]:
            return StepPath()
        case ["op"]:
            return Callee()
        case [verb, *rest] if verb in BRING_STEPS:
            return _in_steps(spec, rest, cursor)
        case ["set", *rest]:
            patch = next(level.earlier for level in cursor.levels if level.key == "set")
            kinds = [node.kind for node in steps_at(document, patch.get("at", ""))]
            kinds = [patch["op"]] if "op" in patch else list(dict.fromkeys(kinds))
            signatures = [signature_of(spec, kind) for kind in kinds]
            return _in_arguments(spec, list(filter(None, signatures)), rest, cursor)
    return _in_model(PatchFile, keys, cursor)


def _is_followed_by_a_mapping(cursor: Cursor, later_keys: int) -> bool:
    """Whether a key's value is a mapping. `later_keys` keys lie between it and the cursor."""
    keyed = [depth for depth, level in enumerate(cursor.levels) if level.key is not None]
    inner = cursor.levels[keyed[-later_keys - 1] + 1 :]
    return bool(inner) and inner[0].is_mapping
