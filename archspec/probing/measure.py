"""Measures the size of the signal and of the gradient at each stage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from archspec.diagnostics import ArchspecError
from archspec.network import Layer, Merge, Network, Node, Repeat, Sequence
from archspec.runtime import build
from archspec.runtime.capacity import require_room_for_a_step
from archspec.runtime.verification import example_inputs

_LARGEST_UNSPLIT = 8  # layers; a step this small is one stage even if it is most of the network


@dataclass
class Stage:
    node: Node
    activation: float | None = None  # root mean square of its output; None for an unnamed merge
    spread: float | None = None  # root mean square of the part that differs between samples
    gradient: float | None = None  # norm over its weights; None if it has none
    opens: bool = False  # it has weights that start at zero and will move

    @property
    def path(self) -> str:
        node = self.node
        if node.is_module:
            return node.path
        return f"{node.path}.{node.kind}@{node.span.line}".lstrip(".")


def stages_of(node: Node, total: int) -> Iterator[Node]:
    """The steps on the network's main path. A merge is one, unless it is most of the network."""
    for step in node.children:
        longest = max(step.branches, key=_size) if isinstance(step, Merge) else step
        is_most = _size(longest) > max(total / 2, _LARGEST_UNSPLIT)
        if isinstance(longest, Sequence) and (is_most or type(step) in (Sequence, Repeat)):
            yield from stages_of(longest, total)
        elif step.is_module or isinstance(step, Merge):
            yield step


def _size(node: Node) -> int:
    return sum(isinstance(inner, Layer) for inner in node.walk())


def measure(network: Network, batch_size: int, seed: int) -> tuple[list[Stage], float]:
    """Returns the stages and the loss. The global generator is left as it was."""
    if not network.parameters:
        raise ArchspecError(f"{network.name} has no weights, so there is no gradient to probe")
    require_room_for_a_step(network, batch_size)
    stages = [Stage(node) for node in stages_of(network.root, len(network.layers))]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        model = build(network).train()
        for layer in network.layers:  # chance could drop a block from a small batch altogether
            if layer.op.random:
                model.get_submodule(layer.path).eval()
        for stage in stages:
            if stage.node.is_module:
                model.get_submodule(stage.path).register_forward_hook(partial(_record, stage))
        result = model(*example_inputs(network, batch_size))
        outputs = result.values() if isinstance(result, dict) else [result]
        losses = [_loss(output) for output in outputs]
        if (total := torch.stack(losses).sum()).requires_grad:
            total.backward()  # type: ignore[no-untyped-call]
    for stage in stages:
        _record_gradient(stage, model)
    return stages, losses[0].item()


def _loss(output: Tensor) -> Tensor:
    """Return the loss against random classes for a vector of logits, and else against noise."""
    if output.dim() == 2 and output.size(1) > 1:
        return nn.functional.cross_entropy(output, torch.randint(output.size(1), output.shape[:1]))
    return nn.functional.mse_loss(output, torch.randn_like(output))


def _record(stage: Stage, _module: nn.Module, _inputs: Any, output: Any) -> None:
    values = (output[0] if isinstance(output, tuple) else output).detach().double()
    stage.activation = values.square().mean().sqrt().item()
    stage.spread = (values - values.mean(0)).square().mean().sqrt().item()


def _record_gradient(stage: Stage, model: nn.Module) -> None:
    modules = [model.get_submodule(n.path) for n in stage.node.walk() if isinstance(n, Layer)]
    named = [pair for module in modules for pair in module.named_parameters()]
    # A bias learns even where no signal arrives, which would hide that fault.
    weights = [tensor for name, tensor in named if not name.endswith("bias")]
    if weights:
        norms = [0.0 if w.grad is None else w.grad.double().norm().item() for w in weights]
        stage.gradient = sum(norm * norm for norm in norms) ** 0.5
        stage.opens = any(norm and not w.any() for w, norm in zip(weights, norms, strict=True))
