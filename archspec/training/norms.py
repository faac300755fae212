"""Batch norm statistics trail the weights, and early in a run they trail far enough to mislead."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d

_SETTLED = 10  # steps, in units of 1 / momentum


def unsettled_norms(model: nn.Module, steps: int) -> list[str]:
    """The paths of the norms that are learning, and have not yet had the steps to catch up."""
    return [
        path
        for path, norm in model.named_modules()
        if isinstance(norm, BatchNorm) and norm.training and norm.momentum
        if steps * norm.momentum < _SETTLED
    ]


@torch.no_grad()
def measure_norms(model: nn.Module, paths: list[str], batches: Iterable[Sequence[Tensor]]) -> None:
    """Set those norms' statistics to their mean over the batches. The model is in eval mode."""
    norms = [m for path, m in model.named_modules() if path in paths and isinstance(m, BatchNorm)]
    before = [(norm.momentum, norm.num_batches_tracked) for norm in norms]
    for norm in norms:
        norm.train().momentum = None  # a plain mean
        norm.num_batches_tracked = torch.tensor(0)
        norm.reset_running_stats()
    for inputs in batches:
        model(*inputs)
    for norm, (momentum, count) in zip(norms, before, strict=True):
        norm.eval().momentum, norm.num_batches_tracked = momentum, count
