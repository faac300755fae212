"""The reference entry of an op, a container or a block, as Markdown."""

import inspect
import re

from lsprotocol import types

from archspec.diagnostics import printable, quote
from archspec.spec.steps import CONTAINER_DESCRIPTIONS, Signature


def markdown(*paragraphs: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(filter(None, paragraphs)))


def as_text(text: str) -> str:
    """A user's words, which must not become a link, an image or HTML."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(" ".join(text.split())))


def as_code(text: str) -> str:
    return f"`{printable(text).replace('`', chr(39))}`"


def reference(signature: Signature) -> str:
    arguments = ", ".join(
        name if default is None else f"{name}: {default}"
        for name, default in defaults_of(signature).items()
    )
    call = f"{signature.name}: {{{arguments}}}" if arguments else signature.name
    return f"```yaml\n{printable(call).replace('`', chr(39))}\n```\n\n{description_of(signature)}"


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
            defaults[name] = quote(signature.block.params[name].plain())[1:-1]
        elif signature.op:
            defaults[name] = quote(signature.op.model_fields[name].default)[1:-1]
    return defaults
