"""Formulas for channel counts, and for when a shortcut fits, in a constructor's own variables.

Throughout, `channels` are the formulas for the count that enters a node.
"""

from archspec.codegen.formulas import Formulas, simplified, translate
from archspec.codegen.scope import ConstructorScope
from archspec.codegen.sums import collect_terms
from archspec.codegen.text import literal
from archspec.network import Block, Layer, Merge, Node, Repeat, Sequence
from archspec.network.merging import steps_of
from archspec.ops.shapes import Tokens, feature_count

_LONGEST = 100  # characters; a longer formula is no help to a reader
_MOST_BRANCHES = 16


def channels_after(node: Node, scope: ConstructorScope, channels: Formulas) -> Formulas:
    """Return formulas for the count that leaves the node. There may be none."""
    is_unchanged = feature_count(node.input) == feature_count(node.output)
    unchanged = channels if is_unchanged else ()
    match node:
        case Layer() if "out" in node.arguments:
            return scope.formulas(node, "out")
        case Block():
            return _after_block(node, scope, channels) or unchanged
        case Repeat():
            return _after_repeat(node, scope, channels)
        case Sequence():
            return _after_steps(node, scope, channels)
        case Merge() if _joins_channels(node):
            return _after_concatenation(node, scope, channels)
        case Merge() if scope.passed_down:
            return unchanged or channels_after(node.branches[0], scope, channels)
    return unchanged


def keeps_shape(layers: Node, scope: ConstructorScope, channels: Formulas) -> Formulas:
    """Return conditions for `layers` to put out the shape that they get."""
    return _shape_conditions(layers, scope, channels, "==", "and")


def changes_shape(layers: Node, scope: ConstructorScope, channels: Formulas) -> Formulas:
    """Return conditions for `layers` to put out another shape than they get."""
    return _shape_conditions(layers, scope, channels, "!=", "or")


def _shape_conditions(
    layers: Node, scope: ConstructorScope, channels: Formulas, sign: str, conjunction: str
) -> Formulas:
    strides = [stride for step in steps_of(layers) for stride in scope.formulas(step, "stride")]
    after = channels_after(layers, scope, channels) or (str(layers.output[0]),)
    on_stride = [f"({stride}) {sign} 1" for stride in strides]
    on_width = [f"({before}) {sign} ({width})" for before in channels[:1] for width in after]
    on_both = [f"{stride} {conjunction} {width}" for stride in on_stride for width in on_width]
    return tuple(map(simplified, (*on_both, *on_width, *on_stride)))


def _after_steps(node: Node, scope: ConstructorScope, channels: Formulas) -> Formulas:
    for step in node.children:
        channels = channels_after(step, scope, channels)
    return channels


def _after_repeat(node: Repeat, scope: ConstructorScope, channels: Formulas) -> Formulas:
    """Only the last two repetitions are followed, so that a long repeat costs no more."""
    last = node.children[-2:]
    if last and feature_count(last[0].input) != feature_count(node.input):
        channels = ()
    for step in last:
        channels = channels_after(step, scope.with_meaning("i", str(step.repetition)), channels)
    return channels


def _joins_channels(node: Merge) -> bool:
    channel_axis = -1 if isinstance(node.output, Tokens) else 0
    return node.op.moves_values and node.axis == channel_axis


def _after_concatenation(node: Merge, scope: ConstructorScope, channels: Formulas) -> Formulas:
    widths = []
    for branch in node.branches[:_MOST_BRANCHES]:
        formulas = channels_after(branch, scope, channels)
        widths.append(formulas[0] if formulas else str(feature_count(branch.output)))
    total = " + ".join(f"({width})" for width in widths)
    return (collect_terms(total),) if len(total) < _LONGEST else ()


def _after_block(node: Block, caller: ConstructorScope, channels: Formulas) -> Formulas:
    """First come the arguments that equal the count, and then what the block's steps make of it."""
    count = feature_count(node.output)
    equal = [name for name, value in node.params.items() if value == count]
    given = tuple(formula for name in equal for formula in caller.formulas(node, name))
    if node.definition is None or not caller.passed_down:
        return given

    entering = channels[-1] if channels else str(feature_count(node.input))
    meanings = caller.spec_params | {"in": entering, "i": caller.meanings.get("i", "None")}
    for name, value in node.params.items():
        default = None if name in node.arguments else node.definition.params[name]
        formulas = caller.formulas(node, name) or translate(default, meanings)
        meanings[name] = formulas[-1] if formulas else literal(value)
    followed = _after_steps(node, caller._replace(meanings=meanings, derived={}), channels)
    short = (collect_terms(formula) for formula in followed if len(formula) < _LONGEST)
    return given + tuple(dict.fromkeys(short))
