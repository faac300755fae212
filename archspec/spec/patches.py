"""Patches as they are written: which steps each one is for, and what it does to them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from archspec.diagnostics import Findings, Source, Span, fault, listing, quote
from archspec.syntax import StrictModel, Value, validate

VERBS = ("set", "replace", "before", "after", "remove")
BRING_STEPS = ("replace", "before", "after")

_EXAMPLE = "a patch is written as `{at: layer1.0.conv1, set: {kernel: 5}}`"
_SYNONYMS = {
    **dict.fromkeys(["path", "target", "step", "layer", "match"], "at"),
    **dict.fromkeys(["kind", "type", "block"], "op"),
    **dict.fromkeys(["delete", "drop"], "remove"),
    **dict.fromkeys(["with", "swap"], "replace"),
    **dict.fromkeys(["insert", "append", "insert_after"], "after"),
    **dict.fromkeys(["prepend", "insert_before"], "before"),
    **dict.fromkeys(["args", "params", "update"], "set"),
    "if": "when",
}


class PatchFile(StrictModel):
    at: Any = Field(None, description="A path with shell patterns and `**`, or a list of them.")
    op: Any = Field(None, description="An op, block or container, or a list of them.")
    when: Any = Field(None, description="If false, the patch does nothing.")
    set: Annotated[dict[str, Any], Field(min_length=1)] | None = Field(
        None, description="Arguments to give the steps."
    )
    replace: Any = Field(None, description="What takes the place, and the name, of each step.")
    before: Any = Field(None, description="Steps to insert before each step.")
    after: Any = Field(None, description="Steps to insert after each step.")
    remove: Literal[True] | None = Field(None, description="Take the steps out.")


@dataclass(frozen=True, eq=False)
class Patch:
    written: Value
    verb: str

    @property
    def span(self) -> Span:
        return self.written.span

    @property
    def value(self) -> Value:
        """What stands under its verb."""
        value: Value = self.written.data[self.verb]
        return value

    def get(self, key: Literal["at", "op", "when"]) -> Value | None:
        value: Value | None = self.written.data.get(key)
        return value


# The patches of one file or one call. Their paths all refer to the network as it was before them.
type Round = tuple[Patch, ...]


def parse_rounds(value: Value | None) -> tuple[Round, ...]:
    """A patch or a list of them is one round. A list of lists is several, one after another."""
    if value is None or not value.data:
        return ()
    items = value.data if isinstance(value.data, list) else [value]
    if all(isinstance(item.data, list) for item in items):
        return tuple(_parse_round(item.data) for item in items)
    return (_parse_round(items),)


def setting_as_patch(name: str, value: Value) -> Patch:
    """`--set layer1.0.conv1.kernel=5` as a patch, with spans in that text."""
    path, _, argument = name.rpartition(".")
    source = Source("--set", f"{name}={quote(value.plain(), 200)[1:-1]}")
    key = Span(source, column=len(path) + 2, width=len(argument))
    whole = Span(source, width=len(source.text))
    arguments = {argument: Value(value.data, value.span, value.text, key)}
    at = Value(path, Span(source, width=len(path)), path)
    return Patch(Value({"at": at, "set": Value(arguments, whole)}, whole), "set")


def _parse_round(items: list[Value]) -> Round:
    findings, patches = Findings(), []
    for item in items:
        with findings.collecting():
            patches.append(_parse_patch(item))
    findings.raise_any()
    return tuple(patches)


def _parse_patch(written: Value) -> Patch:
    if not isinstance(written.data, dict):
        message = f"{quote(written.plain())} is no patch"
        raise fault("bad-value", message, written.span, help=_EXAMPLE)
    validate(PatchFile, written, _SYNONYMS)
    for key, value in written.data.items():
        if value.data is None or value.data == []:
            help = "write `remove: true`" if key == "remove" else None
            raise fault("bad-value", f"{quote(key)} has no value", value.place, help=help)
    if not written.data.keys() & {"at", "op"}:
        message = "a patch needs `at`, `op` or both, to say which steps it is for"
        raise fault("missing-key", message, written.span, help=_EXAMPLE)

    verbs = [key for key in written.data if key in VERBS]
    if not verbs:
        message = f"a patch needs one of {listing(VERBS, 'or')}"
        raise fault("missing-key", message, written.span, help=_EXAMPLE)
    if len(verbs) > 1:
        message = f"a patch has one verb, but this has {listing(verbs)}"
        help = "write a patch for each"
        raise fault("bad-value", message, written.data[verbs[1]].place, help=help)
    return Patch(written, verbs[0])
