"""Formulas for channel counts, and for when a shortcut fits, in a constructor's own terms."""

from collections.abc import Container, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from archspec.codegen.formulas import Binding, Hints, tidy, translate
from archspec.codegen.sums import collected
from archspec.codegen.text import literal
from archspec.network import Block, Layer, Merge, Node, Repeat, Sequence
from archspec.network.merging import steps_of
from archspec.ops.shapes import Tokens, feature_count
from archspec.syntax import Value

_LONGEST = 100  # characters; a longer formula is no help to a reader


class Context(NamedTuple):
    """How the spec's names read inside one class's constructor."""

    variables: dict[str, Any]
    meanings: dict[str, str]
    spec_params: dict[str, str]  # the Python text of each, even if a block's parameter hides it
    carried: dict[str, str]  # for each argument of the network, its variable here
    binding: Container[Value] = ()  # the expressions that depend on an argument of the network
    derived: Mapping[str, str] = MappingProxyType({})  # what a default computes from other params
    i: int | None = None
    in_loop: bool = False

    def hints(self, node: Node, argument: str) -> Hints:
        value = node.arguments.get(argument)
        if value and isinstance(value.data, dict) and len(value.data) == 1:
            (value,) = value.items()  # as in `init: {normal: 0.02}`
        derived = translate(value, {**self.meanings, **self.derived}) if self.derived else ()
        formulas = derived + translate(value, self.meanings)
        if value and any(part in self.binding for part in value.walk()):
            return tuple(map(Binding, formulas or ["unknown"]))
        return formulas


def channels_after(node: Node, context: Context, channels: Hints) -> Hints:
    """`channels` are formulas for the count that enters the node."""
    count = feature_count(node.output)
    kept = channels if feature_count(node.input) == count else ()
    if isinstance(node, Layer) and "out" in node.arguments:
        return context.hints(node, "out")
    if isinstance(node, Block):
        same = (name for name, value in node.params.items() if value == count)
        given = tuple(hint for name in same for hint in context.hints(node, name))
        followed = _through_block(node, context, channels) if context.carried else ()
        return given + followed or kept
    if isinstance(node, Repeat):
        last = node.children[-2:]
        if last and feature_count(last[0].input) != feature_count(node.input):
            channels = ()
        for step in last:
            meanings = context.meanings | {"i": str(step.repetition)}
            channels = channels_after(step, context._replace(meanings=meanings), channels)
        return channels
    if isinstance(node, Sequence):
        for step in node.children:
            channels = channels_after(step, context, channels)
        return channels
    if isinstance(node, Merge) and _joins_channels(node):
        widths = [
            (*channels_after(branch, context, channels), str(feature_count(branch.output)))[0]
            for branch in node.branches[:16]
        ]
        total = " + ".join(f"({width})" for width in widths)
        return (collected(total),) if len(total) < _LONGEST else ()
    if isinstance(node, Merge) and context.carried:
        return kept or channels_after(node.branches[0], context, channels)
    return kept


def _joins_channels(node: Merge) -> bool:
    return node.op.moves_values and node.axis == (-1 if isinstance(node.output, Tokens) else 0)


def _through_block(node: Block, caller: Context, channels: Hints) -> Hints:
    """Follow the count through a block's steps, in the terms of its caller."""
    if node.definition is None:
        return ()
    entering = channels[-1] if channels else str(feature_count(node.input))
    meanings = caller.spec_params | {"in": entering, "i": caller.meanings.get("i", "None")}
    for name, value in node.params.items():
        default = None if name in node.arguments else node.definition.params[name]
        formulas = caller.hints(node, name) or translate(default, meanings)
        meanings[name] = formulas[-1] if formulas else literal(value)
    inside = caller._replace(meanings=meanings, derived={})
    for step in node.children:
        channels = channels_after(step, inside, channels)
    return tuple(dict.fromkeys(collected(hint) for hint in channels if len(hint) < _LONGEST))


def keeps_shape(layers: Node, context: Context, channels: Hints, wanted: bool) -> Hints:
    """Formulas for whether `layers` keep their input's shape or, unless `wanted`, change it."""
    sign, both = ("==", "and") if wanted else ("!=", "or")
    strides = [f"({s}) {sign} 1" for n in steps_of(layers) for s in context.hints(n, "stride")]
    after = channels_after(layers, context, channels) or (str(layers.output[0]),)
    widths = [f"({a}) {sign} ({b})" for a in channels[:1] for b in after]
    pairs = [f"{stride} {both} {width}" for stride in strides for width in widths]
    return tuple(map(tidy, (*pairs, *widths, *strides)))
