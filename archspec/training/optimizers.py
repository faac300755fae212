"""The recipe's optimiser, for a model."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn, optim

from archspec.runs.recipe import Recipe
from archspec.runtime.substitutes import SmallMapConv
from archspec.runtime.weights.loading import layer_of


class Muon(optim.Optimizer):
    """Momentum whose update is made nearly orthogonal (Jordan et al. 2024).

    Updates are scaled to the size of AdamW's (Liu et al. 2025), so the two share a learning
    rate. Unlike torch.optim.Muon it takes convolutions, and works where bf16 is slow.
    """

    def __init__(self, parts: dict[Tensor, Any], dtype: torch.dtype, **defaults: float) -> None:
        """`parts` maps each weight to the index of the part of it that has a gradient."""
        super().__init__(list(parts), defaults)
        self.parts = parts
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        lr, momentum = group["lr"], group["momentum"]
        for whole, part in self.parts.items():
            if whole.grad is None:
                continue
            weight, gradient = whole[part].movedim(1, -1), whole.grad[part].movedim(1, -1)
            if not (state := self.state[whole]):
                state["average"] = torch.zeros_like(gradient)
            ahead = gradient.lerp(state["average"].lerp_(gradient, 1 - momentum), momentum)
            update = orthogonalise(ahead.flatten(1).to(self.dtype))
            whole.mul_(1 - lr * group["weight_decay"])
            weight.add_(update.view_as(weight), alpha=-0.2 * lr * max(update.shape) ** 0.5)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that pull the singular values towards 1. Three are enough to train."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimizers(
    model: nn.Module, recipe: Recipe, heads: list[str], new_layers: list[str], dtype: torch.dtype
) -> list[optim.Optimizer]:
    """One optimiser, or for Muon two: it leaves heads, biases and norms to AdamW.

    A group's `boost` multiplies its learning rate.
    """
    assert recipe.lr and recipe.weight_decay is not None, "the recipe must be resolved"
    matrices = _hidden_matrices(model, heads) if recipe.optimizer == "muon" else {}
    alike = defaultdict(list)
    for key, parameter in model.named_parameters():
        if parameter.requires_grad and parameter not in matrices:
            decay = recipe.weight_decay if parameter.dim() > 1 else 0.0
            boost = recipe.new_layer_boost if layer_of(key) in new_layers else None
            alike[decay, boost or 1].append(parameter)
    groups = [{"params": ps, "weight_decay": d, "boost": b} for (d, b), ps in alike.items()]
    optimizers = [_standard(groups, recipe.optimizer, recipe.lr, recipe.momentum)] if groups else []
    if matrices:
        settings = {
            "lr": recipe.lr,
            "momentum": recipe.momentum,
            "weight_decay": recipe.weight_decay,
        }
        optimizers.append(
            Muon(matrices, torch.float32 if dtype == torch.float16 else dtype, **settings)
        )
    return optimizers


def _standard(
    groups: list[dict[str, Any]], name: str | None, lr: float, momentum: float
) -> optim.Optimizer:
    match name:
        case "sgd":
            sgd = optim.SGD(groups, lr, momentum, nesterov=momentum > 0, fused=True)
            if momentum:
                sgd.register_step_pre_hook(_start_momentum_at_zero)
            return sgd
        case "rmsprop":
            return optim.RMSprop(groups, lr, momentum=momentum)
        case "adam":
            return optim.Adam(groups, lr, (momentum, 0.999), fused=True)
        case _:
            return optim.AdamW(groups, lr, (momentum, 0.99), fused=True)


def _start_momentum_at_zero(sgd: optim.Optimizer, *_: object) -> None:
    """Fused SGD leaves it uninitialised if the loss scaler skips the first step."""
    for group in sgd.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and "momentum_buffer" not in sgd.state[parameter]:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)


def _hidden_matrices(model: nn.Module, heads: list[str]) -> dict[Tensor, Any]:
    found: dict[Tensor, Any] = {}
    for path, module in model.named_modules():
        dense = isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d | SmallMapConv)
        if dense and path not in heads and module.get_parameter("weight").requires_grad:
            found[module.get_parameter("weight")] = getattr(module, "live", ...)
    return found
