"""The reference entry of an op, a container or a block, as Markdown."""

import inspect
import re

from lsprotocol import types

from archspec.diagnostics import printable, quote
from archspec.spec.steps import CONTAINER_DESCRIPTIONS, Signature


def markdown(*paragraphs: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(filter(None, paragraphs)))


def as_text(text: str) -> str:
    """Escape a user's words, so that they cannot become a link, an image or HTML."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(" ".join(text.split())))


def as_code(text: str) -> str:
    return f"`{_without_backticks(text)}`"


def _without_backticks(text: str) -> str:
    return printable(text).replace("`", "'")


def value_text(value: object) -> str:
    """Return a value as `quote` spells it, without the backticks around it."""
    return quote(value)[1:-1]


def reference(signature: Signature) -> str:
    arguments = ", ".join(
        name if default is None else f"{name}: {default}"
        for name, default in defaults_of(signature).items()
    )
    call = f"{signature.name}: {{{arguments}}}" if arguments else signature.name
    return f"```yaml\n{_without_backticks(call)}\n```\n\n{description_of(signature)}"


def description_of(signature: Signature) -> str:
    if signature.block:
        return as_text(signature.block.description)
    if signature.op:
        return " ".join(inspect.cleandoc(signature.op.__doc__ or "").split())
    return CONTAINER_DESCRIPTIONS[signature.name]


def defaults_of(signature: Signature) -> dict[str, str | None]:
    """Each argument's default as it is written, or None if it has none."""
    defaults: dict[str, str | None] = dict.fromkeys(signature.arguments)
    for name in defaults.keys() - set(signature.required):
        if signature.block:
            defaults[name] = value_text(signature.block.params[name].plain())
        elif signature.op:
            defaults[name] = value_text(signature.op.model_fields[name].default)
    return defaults
