"""Fitting a run to the machine's memory."""

from math import ceil

from archspec.analysis.memory import Training, training_memory
from archspec.network import Network
from archspec.passes.recompute import share_kept
from archspec.runs.recipe import Recipe
from archspec.runtime.device import Hardware, OutOfMemory, keep_freed_memory

__all__ = ["MEMORY_ADVICE", "keep_freed_memory", "should_recompute"]

MEMORY_ADVICE = (
    "use a smaller --batch-size (`accumulate` keeps the step's size), a smaller --input, "
    "or --recompute"
)
_COMFORTABLE = 0.7  # of the free memory; the estimate leaves out workspace and slack


def should_recompute(network: Network, recipe: Recipe, hardware: Hardware, processes: int) -> bool:
    """As the recipe says, or else when memory is short. What cannot fit either way is refused."""
    batch = ceil((recipe.batch_size or 1) / processes)
    memory = training_memory(
        network, Training(batch, hardware.precision, recipe.optimizer or "adamw")
    )
    free = hardware.free_bytes()
    recompute = memory.total > _COMFORTABLE * free if recipe.recompute is None else recipe.recompute
    needed: float = memory.total
    if recompute:
        needed = memory.fixed + batch * memory.kept_per_sample * share_kept(network)
    # Linux would kill the process without a word. Frozen layers need less than the estimate.
    if needed > free and recipe.trains_most:
        raise OutOfMemory(
            f"there is not enough memory: batch size {batch:,} needs about {needed / 1e9:,.1f} GB, "
            f"and {free / 1e9:,.1f} GB is free",
            help=MEMORY_ADVICE,
        )
    return recompute
