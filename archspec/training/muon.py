"""Muon: momentum whose update is made nearly orthogonal (Jordan et al. 2024)."""

from typing import Any

import torch
from torch import Tensor, optim

# At the usual rate of 7e-3, this moves a normalised weight by a tenth of its norm a step.
_RELATIVE_STEP = 14
_ADAMW_UPDATE_RMS = 0.2
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of x, x³ and x⁵


class Muon(optim.Optimizer):
    """Updates have the size of AdamW's (Liu et al. 2025), so the two share a learning rate.

    Unlike torch.optim.Muon it takes convolutions, and works where bf16 is slow.
    """

    def __init__(self, parts: dict[Tensor, Any], dtype: torch.dtype, **defaults: float) -> None:
        """`parts` maps each weight to the index of the part of it that has a gradient."""
        super().__init__(list(parts), defaults)
        self.parts = parts
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        momentum = group["momentum"]
        for whole, part in self.parts.items():
            if whole.grad is None:
                continue
            # With the channels last, a filter flattens without a copy.
            weight, gradient = whole[part].movedim(1, -1), whole.grad[part].movedim(1, -1)
            if not (state := self.state[whole]):
                state["average"] = torch.zeros_like(gradient)
            nesterov = gradient.lerp(state["average"].lerp_(gradient, 1 - momentum), momentum)
            self.move(whole, weight, orthogonalise(nesterov.flatten(1).to(self.dtype)))

    def move(self, whole: Tensor, weight: Tensor, update: Tensor) -> None:
        """Change `weight`, which is a view of `whole`, against the orthogonal `update`."""
        (group,) = self.param_groups
        whole.mul_(1 - group["lr"] * group["weight_decay"])
        step = _ADAMW_UPDATE_RMS * group["lr"] * max(update.shape) ** 0.5
        weight.add_(update.view_as(weight), alpha=-step)


class NormalizedMuon(Muon):
    """Muon for weights whose scale a batch norm cancels. Each keeps its norm.

    Only such a weight's direction counts, so the rate sets how far it turns. That no longer
    depends on how large it started, and does not dwindle as it would if the weight grew.
    """

    def move(self, whole: Tensor, weight: Tensor, update: Tensor) -> None:
        (group,) = self.param_groups
        norm = weight.norm()
        step = _RELATIVE_STEP * group["lr"] / min(update.shape) ** 0.5
        weight.addcmul_(update.view_as(weight), norm, value=-step)
        weight.mul_(norm / weight.norm().clamp(min=1e-12))


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that pull the singular values towards 1. Three are enough to train."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp(min=1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
