"""Which samples each step sees, and at what learning rate. Both follow from the step's number."""

import math
from collections.abc import Sequence

import torch

from archspec.data.loader import Request
from archspec.data.seeds import derive
from archspec.runs.recipe import Recipe

_SAMPLE = 512
_HELD = 0.4  # the share of a trapezoid that stays at the peak


def steps_per_epoch(samples: int, per_step: int) -> int:
    """Steps share the samples evenly, and none is left with one, which batch norm cannot use."""
    steps = math.ceil(samples / per_step)
    return steps if per_step == 1 else max(1, min(steps, samples // 2))


class Schedule:
    def __init__(self, recipe: Recipe, samples: int) -> None:
        assert recipe.batch_size and recipe.epochs, "the recipe must be resolved"
        self.recipe = recipe
        self.samples = samples
        self.batch_size = recipe.batch_size
        self.per_epoch = steps_per_epoch(samples, recipe.batch_size * recipe.accumulate)
        planned = recipe.epochs * self.per_epoch
        self.steps = min(planned, recipe.max_steps or planned)
        self.epochs = math.ceil(self.steps / self.per_epoch)

    def rest_of_epoch(self, step: int) -> list[tuple[int, torch.Tensor]]:
        """Each step from this one to the end of its epoch, with the indices of its samples."""
        epoch, done = divmod(step, self.per_epoch)
        shares = self._order(epoch).tensor_split(self.per_epoch)
        return list(zip(range(step, self.steps), shares[done:], strict=False))

    def requests(self, step: int, indices: torch.Tensor, rank: int, ranks: int) -> list[Request]:
        """One process's batches for a step. Every process gets equally many."""
        count = steps_per_epoch(len(indices) // ranks, math.ceil(self.batch_size / ranks))
        batches = indices.tensor_split(ranks)[rank].tensor_split(count)
        return [
            Request(batch, derive(self.recipe.seed, "batch", step, rank, number))
            for number, batch in enumerate(batches)
        ]

    def sample(self, batch_size: int) -> list[Request]:
        """Batches of about 512 samples in all that stand for the rest, however short the run."""
        indices = self._order(0)[:_SAMPLE]
        batches = indices.tensor_split(steps_per_epoch(len(indices), batch_size))
        return [
            Request(batch, derive(self.recipe.seed, "sample", number))
            for number, batch in enumerate(batches)
        ]

    def _order(self, epoch: int) -> torch.Tensor:
        generator = torch.Generator().manual_seed(derive(self.recipe.seed, "order", epoch))
        return torch.randperm(self.samples, generator=generator)

    def lr(self, step: int, val_losses: Sequence[float]) -> float:
        assert self.recipe.lr
        warmup = self.recipe.warmup_steps or 0
        if step < warmup:
            return self.recipe.lr * (step + 1) / (warmup + 1)
        return self.recipe.lr * self._decay(
            step, (step - warmup) / (self.steps - warmup), val_losses
        )

    def _decay(self, step: int, progress: float, val_losses: Sequence[float]) -> float:
        recipe, epoch = self.recipe, step // self.per_epoch
        match recipe.schedule:
            case "trapezoid":
                return min(1, (1 - progress) / (1 - _HELD))
            case "cosine":
                return (1 + math.cos(math.pi * progress)) / 2
            case "steps":
                return recipe.factor ** sum(epoch >= mark for mark in recipe.milestones or ())
            case "plateau":
                return recipe.factor ** _plateaus(val_losses[:epoch], recipe.patience)
            case "constant":
                return 1.0
        return 1 - progress


def _plateaus(losses: Sequence[float], patience: int) -> int:
    """How often the loss went more than `patience` epochs without a new low."""
    best, waited, count = math.inf, 0, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best * (1 - 1e-4) else (best, waited + 1)
        if waited > patience:
            count, waited = count + 1, 0
    return count
