"""Finds self-attention, whose heads take the batch off its axis, so that it is read as one call."""

from typing import Any, NamedTuple

from torch import fx

from archspec.importer.calls import arguments_of, function_of
from archspec.ops.layout import RESHAPES

_VIEWS = (*RESHAPES, "permute", "transpose", "contiguous", "select", "unbind", "chunk", "getitem")


class AttentionCall(NamedTuple):
    end: fx.Node
    arguments: dict[str, Any]  # the input first, and then the tensors under our names


def find_attention(graph: fx.Graph, batch: int) -> dict[fx.Node, dict[str, Any]]:
    """Return the arguments of each attention, by its last call.

    The views between its calls are not checked here. A wrong one makes the proof fail.
    """
    mixers = [call for call in graph.nodes if function_of(call) == "scaled_dot_product_attention"]
    return dict(filter(None, (_attention_around(mixer, batch) for mixer in mixers)))


def _attention_around(mixer: fx.Node, batch: int) -> AttentionCall | None:
    """Match one linear layer for queries, keys and values before the call, and one after it."""
    given = arguments_of(mixer)
    first, *others = {_before_views(given[name]) for name in ("query", "key", "value")}
    last = mixer
    while len(last.users) == 1 and function_of(last) in (*_VIEWS, function_of(mixer)):
        (last,) = last.users
    linear = function_of(first) == function_of(last) == "linear"
    if others or not linear or given["attn_mask"] is not None:
        return None

    _, heads, tokens, width = mixer.meta["val"].shape
    shape = (batch, tokens, heads * width)
    qkv, proj = arguments_of(first), arguments_of(last)
    source = qkv["input"]
    end = last
    while source.meta["val"].shape != shape and function_of(source) in _VIEWS:
        source = source.args[0]
    while end.meta["val"].shape != shape and len(end.users) == 1:
        (end,) = end.users
    layers = {"qkv": qkv, "proj": proj}
    tensors = {f"{a}.{b}": layers[a][b] for a in layers for b in ("weight", "bias")}
    options = {"heads": heads, "dropout": given["dropout_p"], "causal": given["is_causal"]}
    return AttentionCall(end, {"input": source, **tensors, **options})


def _before_views(call: Any) -> fx.Node:
    while function_of(call) in _VIEWS:
        call = call.args[0]
    found: fx.Node = call
    return found
