"""Finding the step that `use`, `reuse` or an op's argument names."""

from typing import Any

from archspec.diagnostics import Span, SpecError, fault, listing, quote
from archspec.network.naming import Directory
from archspec.network.scope import LazyValue
from archspec.network.stages import stage_outputs
from archspec.network.tree import Node
from archspec.ops.shapes import is_known
from archspec.syntax.arithmetic import whole

_FORMS = "write a name such as `layer1.0`, a list such as `[down, $i]`, or `{step: ..., stride: 8}`"


def find_step(directory: Directory, step: LazyValue, stride: LazyValue | None = None) -> Node:
    """`step` is a path, a list of its parts, or a mapping with `step` and `stride`."""
    given = step.get()
    span = step.origin().value.span
    wanted = stride.get() if stride else None
    stride_span = stride.origin().value.span if stride else span
    if isinstance(given, dict):
        if "step" not in given or given.keys() - {"step", "stride"}:
            raise fault("bad-value", f"{quote(given)} does not name a step", span, help=_FORMS)
        given, wanted = given["step"], given.get("stride", wanted)
    node = directory.find(_path(given, span), span)
    return node if wanted is None else _at_stride(node, wanted, stride_span)


def _path(given: Any, span: Span) -> str:
    parts = given if isinstance(given, list) else [given]
    if not parts or not all(type(part) in (str, int, float) for part in parts):
        raise fault("bad-value", f"{quote(given)} does not name a step", span, help=_FORMS)
    # A calculation may give 2.0 for 2. Alone, `1.0` is the path of a repetition's first step.
    return ".".join(str(whole(part) if len(parts) > 1 else part) for part in parts)


def _at_stride(backbone: Node, wanted: Any, span: Span) -> Node:
    """Return the backbone's feature map at a stride, or at the first of a list that it has."""
    strides = wanted if isinstance(wanted, list) else [wanted]
    if not all(type(stride) in (int, float) for stride in strides):
        raise fault("bad-value", "`stride` must be a number, or a list of numbers", span)
    if any(node.has_failed or not is_known(node.output) for node in backbone.walk()):
        raise SpecError  # it has an error of its own, which may hide a stride
    outputs = stage_outputs(backbone)
    if found := [outputs[stride] for stride in strides if stride in outputs]:
        return found[0]
    raise fault(
        "unknown-step",
        f"{quote(backbone.name)} has no feature map at stride {quote(wanted)}",
        span,
        help=f"its strides are {listing(map(str, outputs))}" if outputs else None,
    )
