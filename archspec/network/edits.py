"""Changes that might make a merge's branches fit, the likeliest first."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from archspec.diagnostics import Span, quote
from archspec.network.merging import Mismatch, steps_of
from archspec.network.tree import Block, Embedded, Layer, Node, Residual
from archspec.ops import UNKNOWN
from archspec.ops.pooling import SlidingPool
from archspec.syntax import is_expression


class Edit(NamedTuple):
    """The same arguments, given to one step or to several."""

    nodes: list[Node]
    arguments: dict[str, Any]

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(node.span for node in self.nodes)

    def describe(self, file: str | None) -> str:
        settings = quote(self.arguments, 140)[2:-2]  # without the backticks and braces
        places = dict.fromkeys(
            f"line {span.line}" if span.source.name == file else str(span) for span in self.spans
        )
        kinds = " and ".join(dict.fromkeys(f"`{node.kind}`" for node in self.nodes))
        article = "the" if len(self.nodes) == 1 else "each"
        return f"`{settings}` on {article} {kinds} at {' and '.join(places)}"


def kinds_of_edit(mismatch: Mismatch) -> list[Iterator[Edit]]:
    """Return the candidate edits, grouped by kind. At most one of each kind is offered."""
    if mismatch.merge.axis and "axis" in mismatch.merge.arguments:
        # Perhaps it was meant as PyTorch's `dim=1`, which is our `axis: 0`.
        return [iter([Edit([mismatch.merge], {"axis": 0})]), _layer_edits(mismatch)]
    kinds = [_layer_edits(mismatch), _projections(mismatch)]
    return kinds[::-1] if _changes_shape_on_purpose(mismatch) else kinds


def _changes_shape_on_purpose(mismatch: Mismatch) -> bool:
    """Whether the layers change the shape on purpose: by a stride, or to a width that is passed."""
    widths = _written_values(mismatch.merge.branches[0], "out")
    return _has_stride(mismatch) or (0 in mismatch.axes and any(map(is_expression, widths[-1:])))


def _has_stride(mismatch: Mismatch) -> bool:
    strides = (vars(n.op).get("stride") for n in mismatch.merge.walk() if isinstance(n, Layer))
    return any(mismatch.axes) and any(stride not in (None, 1) for stride in strides)


def _even_padding(mismatch: Mismatch) -> str:
    """Return the padding that keeps the size. Next to a causal layer, it must be causal too."""
    paddings = (vars(n.op).get("padding") for n in mismatch.merge.walk() if isinstance(n, Layer))
    return "causal" if "causal" in paddings else "half"


def _written_values(branch: Node, argument: str) -> list[Any]:
    return [n.arguments[argument].data for n in steps_of(branch) if argument in n.arguments]


def _argument_names(node: Node) -> Iterable[str]:
    if isinstance(node, Embedded):
        return ()
    if isinstance(node, Layer):
        return type(node.op).model_fields
    return node.params if isinstance(node, Block) else ()


def _layer_edits(mismatch: Mismatch) -> Iterator[Edit]:
    odd = mismatch.odd_branches()
    parted = [step for branch in odd if (step := mismatch.parting(branch))]
    parted.sort(key=lambda node: "padding" not in node.arguments)
    written = [step for branch in odd for step in steps_of(branch)]
    others = [*reversed(written), *(node for step in written for node in step.walk())]
    others = list({node.span: node for node in others if node not in parted}.values())

    if isinstance(mismatch.merge, Residual):  # a shortcut is there to follow the layers
        yield from _single_argument_edits(mismatch, list(steps_of(mismatch.merge.branches[1])))
    for node in parted:  # a pool's stride defaults to its kernel
        if isinstance(node, Layer) and isinstance(node.op, SlidingPool) and not node.op.stride:
            yield Edit([node], {"stride": 1, "padding": "half"})
    if any(mismatch.axes) and not _has_stride(mismatch):
        for branch in odd:
            changing = mismatch.changes(branch)
            shrinking = {n.span: n for n in changing if "padding" in _argument_names(n)}
            if len(shrinking) > 1:
                yield Edit(list(shrinking.values()), {"padding": _even_padding(mismatch)})
    yield from _single_argument_edits(mismatch, parted)
    yield from _single_argument_edits(mismatch, others)


def _single_argument_edits(mismatch: Mismatch, nodes: list[Node]) -> Iterator[Edit]:
    options: dict[str, list[Any]] = {} if mismatch.axes else {"keepdim": [True]}
    layers = mismatch.merge.branches[0]
    if 0 in mismatch.axes:
        widths = dict.fromkeys(branch.output[0] for branch in reversed(mismatch.merge.branches))
        passed = filter(is_expression, _written_values(layers, "out")[-1:])
        options["out"] = ["$in", *passed, *list(widths)[:4]]
    if any(mismatch.axes):
        passed = filter(is_expression, _written_values(layers, "stride")[:1])
        options["padding"] = [0, _even_padding(mismatch), "same", 1]
        options["stride"] = [*passed, 2, 1]
    for argument, values in options.items():
        for value, node in product(values, nodes):
            now = node.arguments[argument].plain() if argument in node.arguments else ...
            if argument in _argument_names(node) and value != now:
                yield Edit([node], {argument: value})


def _projections(mismatch: Mismatch) -> Iterator[Edit]:
    merge = mismatch.merge
    if not (isinstance(merge, Residual) and mismatch.axes) or merge.branches[1].steps:
        return
    layers = merge.branches[0]
    if layers.output[0] is UNKNOWN:
        return
    stride = 1
    if _has_stride(mismatch) and layers.output[1]:
        stride = round(merge.input[1] / layers.output[1])
    widths = [*filter(is_expression, _written_values(layers, "out")[-1:]), layers.output[0]]
    strides = [*filter(is_expression, _written_values(layers, "stride")[:1]), max(stride, 1)]
    op = "conv" if len(merge.input) > 1 else "linear"
    for out, step in product(widths, strides):
        arguments = {"out": out}
        if step != 1:
            arguments["stride"] = step
        yield Edit([merge], {"project": {op: arguments}})
