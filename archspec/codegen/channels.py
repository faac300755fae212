"""Formulas for channel counts, and for when a shortcut fits, in a constructor's own terms."""

from typing import Any, NamedTuple

from archspec.codegen.formulas import Hints, tidy, translate
from archspec.network import Block, Layer, Merge, Node, Repeat, Sequence
from archspec.network.merging import steps_of


class Context(NamedTuple):
    """How the spec's names read inside one class's constructor."""

    variables: dict[str, Any]
    meanings: dict[str, str]
    derived: dict[str, str] = {}  # noqa: RUF012  (parameters that a default computes from others)
    i: int | None = None
    in_loop: bool = False

    def hints(self, node: Node, argument: str) -> Hints:
        value = node.arguments.get(argument)
        derived = translate(value, self.meanings | self.derived) if self.derived else ()
        return derived + translate(value, self.meanings)


def channels_after(node: Node, context: Context, channels: Hints) -> Hints:
    """`channels` are formulas for the count that enters the node."""
    kept = channels if node.input[0] == node.output[0] else ()
    if isinstance(node, Layer) and "out" in node.arguments:
        return context.hints(node, "out")
    if isinstance(node, Block):
        same = (name for name, value in node.params.items() if value == node.output[0])
        return tuple(hint for name in same for hint in context.hints(node, name)) or kept
    if isinstance(node, Sequence):
        for step in node.children[-2:] if isinstance(node, Repeat) else node.children:
            channels = channels_after(step, context, channels)
        return channels
    if isinstance(node, Merge) and node.kind == "concat" and node.axis == 0:
        widths = [
            (*channels_after(branch, context, channels), str(branch.output[0]))[0]
            for branch in node.branches[:16]
        ]
        total = " + ".join(f"({width})" for width in widths)
        return (tidy(total),) if len(total) < 100 else ()
    return kept


def keeps_shape(layers: Node, context: Context, channels: Hints, wanted: bool) -> Hints:
    """Formulas for whether `layers` keep their input's shape or, unless `wanted`, change it."""
    sign, both = ("==", "and") if wanted else ("!=", "or")
    strides = [f"({s}) {sign} 1" for n in steps_of(layers) for s in context.hints(n, "stride")]
    after = channels_after(layers, context, channels) or (str(layers.output[0]),)
    widths = [f"({a}) {sign} ({b})" for a in channels[:1] for b in after]
    pairs = [f"{stride} {both} {width}" for stride in strides for width in widths]
    return tuple(map(tidy, (*pairs, *widths, *strides)))
