"""Saving memory: keep only what enters each block, and run it again in the backward pass."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from math import prod

from torch import nn
from torch.utils.checkpoint import checkpoint

from archspec.network import Layer, Network, Node, Repeat


def recompute_blocks(model: nn.Module, network: Network) -> None:
    """Gradients, batch norm statistics and the state_dict all stay as they are."""
    for path in dict.fromkeys(node.path for node in _blocks(network.root, _size(network.root) / 4)):
        block = model.get_submodule(path)
        block.forward = partial(
            checkpoint,
            block.forward,
            use_reentrant=False,
            context_fn=lambda block=block: (nullcontext(), _spare_buffers(block)),
        )


def _blocks(parent: Node, limit: float) -> Iterator[Node]:
    """The outermost blocks. One that holds much of the network is taken in parts, if it has any."""
    for node in parent.children:
        if isinstance(node, Layer):
            continue
        whole = node.is_module and not isinstance(node, Repeat)
        parts = [] if whole and _size(node) <= limit else list(_blocks(node, limit))
        yield from parts or [node] * whole


def _size(node: Node) -> int:
    return sum(prod(inner.output) for inner in node.walk() if isinstance(inner, Layer))


@contextmanager
def _spare_buffers(block: nn.Module) -> Iterator[None]:
    """The second run updates copies of the running statistics, so that a batch counts once."""
    kept = [(m, *named) for m in block.modules() for named in m.named_buffers(recurse=False)]
    for module, name, buffer in kept:
        setattr(module, name, buffer.clone())
    try:
        yield
    finally:
        for module, name, buffer in kept:
            setattr(module, name, buffer)
