"""Expands a step that calls an op: validates its arguments, and infers its shape and costs."""

from math import prod
from typing import TYPE_CHECKING

from archspec.diagnostics import Note, SpecError, fault, quote
from archspec.network.budget import MAX_TENSOR
from archspec.network.references import find_step
from archspec.network.scope import LazyValue, validated
from archspec.network.site import Site, require_clear_width
from archspec.network.tree import Layer, Node, Use
from archspec.ops import UNKNOWN, Op, Shape, ShapeError, Tokens, TooSmall, show
from archspec.ops.operands import Operand
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


def expand_layer(expander: "Expander", site: Site, kind: type[Op]) -> Node:
    arguments = site.own()
    operands = {}
    for name in kind.operands().keys() & arguments.keys():
        operands[name] = use = _operand(expander, kind, name, arguments[name])
        arguments[name] = arguments[name].standing_for(Operand(use.output))
    if isinstance(site.shape, Tokens) and kind.defaults_to_features:
        arguments.setdefault("axis", LazyValue(Value(-1, site.span), site.scope))
    values = expander.values(arguments, site.scope)
    if len(values) < len(arguments):
        raise SpecError  # the arguments that failed have been reported
    if values.get("axis") == -1 and kind.along_last_axis:
        if "out" in arguments:
            expander.widths[site.span] = arguments["out"].value
        require_clear_width(site)
    key = repr((kind.name, values, site.shape, type(site.shape)))
    if key not in expander.measured:
        op = validated(kind, arguments, site.span)
        try:
            expander.measured[key] = op, *_measure(op, site.shape)
        except ShapeError as error:
            expander.report(_shape_fault(error, site), site.scope)
            sure_of_rank = kind.keeps_rank and (error.argument or isinstance(error, TooSmall))
            output = unknown_sizes(site.shape) if sure_of_rank else ()
            return Node("?", site.span, site.shape, output)
    op, output, parameters, macs = expander.measured[key]
    node = Layer(*site.fields(), parameters=parameters, macs=macs, op=op)
    node.operands = {name: operands[name] for name in kind.operands() if name in operands}
    return with_output(node, output)


def _operand(expander: "Expander", kind: type[Op], name: str, step: LazyValue) -> Use:
    target, span = find_step(expander.directory, step), step.value.span
    if not target.output:
        raise SpecError  # the step has an error of its own
    if not kind.operands()[name].weights:
        return Use("use", span, target.output, target.output, target=target)
    if not (isinstance(target, Layer) and (matrix := target.op.matrix(target.input))):
        help = "name an `embedding` or a `linear`"
        raise fault("bad-value", f"{quote(target.name)} has no weights to share", span, help=help)
    return Use("use", span, matrix, matrix, target=target, of_weights=True)


def with_output(node: Node, output: Shape) -> Node:
    if prod(output) > MAX_TENSOR:
        message = f"a tensor of {show(output)} is past the limit of 2^62 values"
        raise fault("limit", message, node.span)
    node.output = output
    return node


def unknown_sizes(shape: Shape) -> Shape:
    return type(shape)((UNKNOWN,) * len(shape))


def _measure(op: Op, shape: Shape) -> tuple[Shape, int, int]:
    if not shape:
        return (), UNKNOWN, UNKNOWN
    return op.output(shape), op.parameters(shape), op.macs(shape)


def _shape_fault(error: ShapeError, site: Site) -> SpecError:
    given = f"its input is {show(site.shape)}"
    if argument := site.arguments.get(error.argument or ""):
        span = argument.origin().value.span
        found = fault(error.code, str(error), span, Note(given, site.span), help=error.help)
    else:
        found = fault(error.code, str(error), site.span, label=given, help=error.help)
    return site.scope.annotate(found, [lazy.value for lazy in site.own().values()])
