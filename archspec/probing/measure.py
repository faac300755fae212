"""Measures the size of the signal and of the gradient at each stage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from archspec.diagnostics import ArchspecError
from archspec.network import Block, Layer, Network, Node, Sequence
from archspec.runtime import build
from archspec.runtime.capacity import require_room_for_a_step
from archspec.runtime.verification import example_inputs


@dataclass
class Stage:
    node: Node
    activation: float = 0.0  # root mean square of its output
    spread: float = 0.0  # the same, of the part that differs between samples
    gradient: float | None = None  # norm over its weights; None if it has none
    opens: bool = False  # it has weights that start at zero and will move


def stages_of(node: Node, total: int) -> Iterator[Node]:
    """The top-level steps, with repeats and any step that is most of the network opened up."""
    for member in node.members():
        if member.is_module:
            size = sum(isinstance(inner, Layer) for inner in member.walk())
            if isinstance(member, Sequence) and (not isinstance(member, Block) or size > total / 2):
                yield from stages_of(member, total)
            else:
                yield member


def measure(network: Network, batch_size: int, seed: int) -> tuple[list[Stage], float]:
    """Returns the stages and the loss. The global generator is left as it was."""
    if not network.parameters:
        raise ArchspecError(f"{network.name} has no weights, so there is no gradient to probe")
    require_room_for_a_step(network, batch_size)
    stages = [Stage(node) for node in stages_of(network.root, len(network.layers))]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():  # type: ignore[no-untyped-call]
        torch.manual_seed(seed)
        model = build(network).train()
        for stage in stages:
            model.get_submodule(stage.node.path).register_forward_hook(partial(_record, stage))
        result = model(*example_inputs(network, batch_size))
        losses = [
            _loss(output) for output in (result.values() if isinstance(result, dict) else [result])
        ]
        if (total := torch.stack(losses).sum()).requires_grad:
            total.backward()  # type: ignore[no-untyped-call]
    for stage in stages:
        _record_gradient(stage, model.get_submodule(stage.node.path))
    return stages, losses[0].item()


def _loss(output: Tensor) -> Tensor:
    """Against random classes for a vector of logits, and against noise for anything else."""
    if output.dim() == 2 and output.size(1) > 1:
        return nn.functional.cross_entropy(output, torch.randint(output.size(1), output.shape[:1]))
    return nn.functional.mse_loss(output, torch.randn_like(output))


def _record(stage: Stage, _module: nn.Module, _inputs: Any, output: Any) -> None:
    values = (output[0] if isinstance(output, tuple) else output).detach().double()
    stage.activation = values.square().mean().sqrt().item()
    stage.spread = (values - values.mean(0)).square().mean().sqrt().item()


def _record_gradient(stage: Stage, module: nn.Module) -> None:
    named = dict(module.named_parameters())
    # A bias learns even where no signal arrives, which would hide that fault.
    weights = [tensor for name, tensor in named.items() if not name.endswith("bias")]
    if weights:
        norms = [0.0 if w.grad is None else w.grad.double().norm().item() for w in weights]
        stage.gradient = sum(norm * norm for norm in norms) ** 0.5
        stage.opens = any(norm and not w.any() for w, norm in zip(weights, norms, strict=True))
