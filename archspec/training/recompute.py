"""Saving memory: keep only what enters each block, and run it again in the backward pass."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from math import ceil, sqrt
from typing import Any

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
    blocks = {
        node.path: node for node in _blocks(network.root, network.root.count_outputs() / _PARTS)
    }
    for path, node in blocks.items():
        block = model.get_submodule(path)
        parts = [block]
        if isinstance(node, Repeat) and isinstance(block, nn.Sequential):
            length = ceil(len(block) / _stretches(node))
            parts = [block[start : start + length] for start in range(0, len(block), length)]
        model.get_submodule(path).forward = partial(_in_turn, [_recomputed(part) for part in parts])


def _recomputed(block: nn.Module) -> Callable[..., Any]:
    def contexts() -> tuple[AbstractContextManager[None], AbstractContextManager[None]]:
        return nullcontext(), _spare_buffers(block)

    return partial(checkpoint, block.forward, use_reentrant=False, context_fn=contexts)


def _in_turn(steps: list[Callable[..., Any]], *inputs: Any) -> Any:
    for step in steps:
        inputs = (step(*inputs),)
    return inputs[0]


def _share_kept(network: Network) -> float:
    """The part of the activations that remains: all outside the blocks, and the largest block."""
    total = max(1, network.root.count_outputs())
    blocks = list(_blocks(network.root, total / _PARTS))
    largest = max((block.count_outputs() / _stretches(block) for block in blocks), default=0)
    return (total - sum(map(Node.count_outputs, blocks)) + largest) / total


def _blocks(parent: Node, limit: float) -> Iterator[Node]:
    """The outermost blocks. One that holds much of the network is taken in parts, if it has any."""
    for node in parent.children:
        if isinstance(node, Layer):
            continue
        small = node.is_module and node.count_outputs() / _stretches(node) <= limit
        parts = [] if small else list(_blocks(node, limit))
        yield from parts or [node] * node.is_module


def _stretches(node: Node) -> int:
    """A repeat of n is recomputed in about √n stretches, which needs the least memory."""
    return max(1, round(sqrt(len(node.children)))) if isinstance(node, Repeat) else 1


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
