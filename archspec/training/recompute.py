"""Saving memory: keep only what enters each block, and run it again in the backward pass."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from math import ceil, prod

from torch import nn
from torch.utils.checkpoint import checkpoint

from archspec.analysis.memory import Training, training_memory
from archspec.network import Layer, Network, Node, Repeat
from archspec.training.hardware import Hardware, OutOfMemory
from archspec.training.recipe import Recipe

MEMORY_ADVICE = (
    "use a smaller --batch-size (`accumulate` keeps the step's size), a smaller --input, "
    "or --recompute"
)
_COMFORTABLE = 0.7  # of the free memory; the estimate leaves out workspace and slack
_PARTS = 8  # no block should hold more than one such part of the network's activations


def should_recompute(network: Network, recipe: Recipe, hardware: Hardware, processes: int) -> bool:
    """As the recipe says, or else when memory is short. What cannot fit either way is refused."""
    batch = ceil((recipe.batch_size or 1) / processes)
    memory = training_memory(
        network, Training(batch, hardware.precision, recipe.optimizer or "adamw")
    )
    free = hardware.free_bytes()
    recompute = memory.total > _COMFORTABLE * free if recipe.recompute is None else recipe.recompute
    least = memory.fixed + batch * memory.kept_per_sample * _share_kept(network)
    needed = least if recompute else memory.total
    # Linux would kill the process without a word. Frozen layers need less than the estimate.
    if needed > free and not recipe.freeze:
        raise OutOfMemory(
            f"there is not enough memory: batch size {batch:,} needs about {needed / 1e9:,.1f} GB, "
            f"and {free / 1e9:,.1f} GB is free",
            help=MEMORY_ADVICE,
        )
    return recompute


def recompute_blocks(model: nn.Module, network: Network) -> None:
    """Gradients, batch norm statistics and the state_dict all stay as they are."""
    for path in dict.fromkeys(
        node.path for node in _blocks(network.root, _size(network.root) / _PARTS)
    ):
        block = model.get_submodule(path)
        block.forward = partial(
            checkpoint,
            block.forward,
            use_reentrant=False,
            context_fn=lambda block=block: (nullcontext(), _spare_buffers(block)),
        )


def _share_kept(network: Network) -> float:
    """The part of the activations that remains: all outside the blocks, and the largest block."""
    total = max(1, _size(network.root))
    sizes = [_size(block) for block in _blocks(network.root, total / _PARTS)]
    return (total - sum(sizes) + max(sizes, default=0)) / total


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
