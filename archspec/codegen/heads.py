"""Keeps the class count an argument of the generated network. Nothing follows it, so it can be."""

import re
from itertools import pairwise

from archspec.codegen.text import Passed, identifier
from archspec.codegen.wiring import flattened
from archspec.diagnostics import SpecError
from archspec.network import Layer, Network, Node, Repeat, Residual, Reuse, Sequence, Use, check
from archspec.ops import Call
from archspec.syntax import Value, is_expression

_ANY_WIDTH = ("relu", "sigmoid", "softmax", "log_softmax", "global_avg_pool", "flatten")


def open_class_count(network: Network, calls: dict[Layer, Call]) -> str:
    """Has `calls` read the argument, and returns what it adds to the constructor's signature."""
    steps = flattened(network.root)
    last = _head(steps[-1]) if steps else None
    param = _param_of(last)
    if last is None or param not in network.params or _is_calculated_with(network, param):
        return ""
    wires = [node for node in network.root.walk() if isinstance(node, Use | Reuse)]
    read_again = {node for target in {wire.target for wire in wires} for node in target.walk()}
    # An auxiliary head ends where a `use` goes back to the trunk.
    ends = [step for step, after in pairwise(steps) if isinstance(after, Use)]
    heads = {last, *map(_head, ends)} - read_again
    counts = {layer: _count(calls[layer]) for layer in calls if _param_of(layer) == param}
    if not counts.keys() <= heads or len(set(counts.values())) > 1 or counts[last] is None:
        return ""
    if not _sets_only(network, param, set(counts)):
        return ""
    name = Passed(identifier(param.lower().replace("init_", "initial_"), {"i", "module"}))
    for layer in counts:
        given = [a._replace(value=name) if a.field == "out" else a for a in calls[layer].arguments]
        calls[layer] = calls[layer]._replace(arguments=tuple(given))
    return f", {name}={counts[last]}"


def _is_calculated_with(network: Network, param: str) -> bool:
    """Then something besides the heads depends on it."""
    spec = network.spec
    written = [value for node in network.root.walk() for value in node.arguments.values()]
    written += spec.params.values()
    written += [value for block in spec.blocks.values() for value in block.params.values()]
    # A container's arguments hold its steps, whose own arguments are already here.
    parts = [part for value in set(written) for part in _scalars(value)]
    texts = {part.data for part in parts if is_expression(part.data)} - {f"${param}"}
    return any(re.search(rf"\${param}\b", text) for text in texts)


def _scalars(value: Value) -> list[Value]:
    """The value itself, or those in its lists."""
    if isinstance(value.data, list):
        return [part for item in value.data for part in _scalars(item)]
    return [value]


def _sets_only(network: Network, param: str, heads: set[Layer]) -> bool:
    """Whether another value of `param` changes the width of these layers and nothing else."""
    count = network.params[param] + 1
    try:
        other = check(network.spec.override({param: count}), fixes=False)
    except SpecError:
        return False

    def said(node: Node, widened: bool) -> object:
        if not isinstance(node, Layer):
            return node.kind, node.path, node.scale if isinstance(node, Residual) else None
        return node.path, vars(node.op) | ({"out": count} if widened else {})

    expected = [said(node, node in heads) for node in network.root.walk()]
    return expected == [said(node, False) for node in other.root.walk()]


def _head(node: Node) -> Layer | None:
    """The layer that sets the width of what `node` puts out."""
    if isinstance(node, Sequence) and not isinstance(node, Repeat):
        steps = [s for s in node.children if not (isinstance(s, Layer) and s.kind in _ANY_WIDTH)]
        return _head(steps[-1]) if steps else None
    return node if isinstance(node, Layer) else None


def _param_of(layer: Layer | None) -> str:
    out = layer.arguments.get("out") if layer else None
    return out.data[1:] if out and re.fullmatch(r"\$\w+", str(out.data)) else ""


def _count(call: Call) -> int | None:
    return next((argument.value for argument in call.arguments if argument.field == "out"), None)
