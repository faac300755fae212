"""Holds the built spec against the model, on random weights, in evaluation and in training."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from archspec.diagnostics import ArchspecError, listing, quote
from archspec.importer.sources import blaming
from archspec.network import Network
from archspec.runtime import build
from archspec.runtime.capacity import require_room_for_one_sample
from archspec.runtime.verification import example_inputs
from archspec.runtime.weights.renaming import translate

_BATCH = 3  # not the trace's, so that a batch size that was taken for a constant shows
# The largest error allowed, as a share of what changing the input changes. Rounding alone can
# pass the first in a deep network, and then the second decides.
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-6}
_HELP = "the model does something that tracing does not see, or that the spec's ops do differently"
_RANDOM_HELP = "to skip a block at random, use torchvision's StochasticDepth"


class _SameMasks(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Makes each random mask depend only on its shape and rate, not on the order of the draws."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.ops.aten.bernoulli_.float:
            return func(*args, **(kwargs or {}))
        mask, keep = args if len(args) > 1 else (args[0], 0.5)
        return mask.copy_(torch.rand(mask.shape, generator=torch.Generator().manual_seed(0)) < keep)


def results(model: nn.Module, inputs: list[Tensor]) -> list[Tensor]:
    with _SameMasks():  # type: ignore[no-untyped-call]
        output = model(*(tensor.clone() for tensor in inputs))
    return [leaf for leaf in tree_leaves(output) if isinstance(leaf, Tensor)]


@contextmanager
def _refusing_other_randomness() -> Iterator[None]:
    """Raise if Python's or NumPy's generator is used.

    A trace takes such a number for a constant, and the proof might then pass by luck.
    """
    before = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        drew = repr((random.getstate(), np.random.get_state())) != repr(before)
        random.setstate(before[0])
        np.random.set_state(before[1])
        if drew:
            raise ArchspecError("the model draws random numbers outside PyTorch", _RANDOM_HELP)


@_refusing_other_randomness()
def prove(model: nn.Module, network: Network, in_training: Network, keys: set[str]) -> float:
    """Return the largest error, or raise ArchspecError. The model's weights are overwritten.

    `in_training` is the network with the outputs that the model returns in training. `keys` are
    the keys of the model's state_dict that the spec uses.
    """
    require_room_for_one_sample(network)
    # Pooling would make samples of the same noise look alike, so each gets a level of its own.
    inputs = [
        tensor + torch.randn(*tensor.shape[:2], *[1] * (tensor.dim() - 2))
        for tensor in example_inputs(network, _BATCH)
    ]
    with blaming(f"the model does not run on a batch of {_BATCH}"):
        _randomise(model, keys, inputs)
    errors: list[float] = []
    built = build(network)
    for training, spec in ((False, network), (True, in_training)):
        if spec is not network:
            built = build(spec)
        for dtype, tolerance in TOLERANCES.items():
            pair = model.to(dtype).train(training), built.to(dtype).train(training)
            found = dict(_errors(*pair, spec, keys, [tensor.to(dtype) for tensor in inputs]))
            if not (wrong := [name for name, error in found.items() if not error <= tolerance]):
                errors += found.values()
                break
        else:
            mode = "training" if training else "evaluation"
            message = f"in {mode}, the spec differs from the model in {wrong[0]}"
            raise ArchspecError(f"{message}, by {found[wrong[0]]:.1e} of its range", _HELP)
    return max(errors)


def _errors(
    model: nn.Module, built: nn.Module, network: Network, keys: set[str], inputs: list[Tensor]
) -> Iterator[tuple[str, float]]:
    state = {key: tensor for key, tensor in model.state_dict().items() if key in keys}
    _load(state, built)
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    # Autograd records which functions ran, but keeps none of their tensors.
    with torch.autograd.graph.saved_tensors_hooks(lambda _: None, lambda _: torch.empty(0)):
        with blaming(f"the model does not run on a batch of {_BATCH}"):
            expected = results(model, inputs)
        with blaming("the spec does not run", _HELP):
            found = results(built, inputs)
    if [tensor.shape for tensor in found] != [tensor.shape for tensor in expected]:
        raise ArchspecError("the spec's outputs differ from the model's in number or shape", _HELP)
    for name, ours, theirs in zip(network.outputs, found, expected, strict=True):
        spread = (theirs.amax(0) - theirs.amin(0)).max()
        if not spread > 0:
            raise ArchspecError("on random weights, the model's output is constant or not finite")
        label = "its output" if len(found) == 1 else quote(name)
        yield label, _relative_error(ours, theirs, spread)
    if not model.training:
        return
    updated = translate(state, built.state_dict(), network)  # `state` is the model's own memory
    for key, ours in built.named_buffers():
        if key in updated and ours.is_floating_point():
            yield quote(key, 200), _relative_error(ours, updated[key], updated[key].abs().max())
    # A trace shows no backward pass, so one that is written by hand has to be compared.
    if name := _custom_backward(expected):
        with blaming(f"cannot run {quote(name)}"):
            ours, theirs = _gradient(built, inputs), _gradient(model, inputs)
        error = _relative_error(ours, theirs, theirs.abs().max())
        yield f"the gradient through {quote(name)}", error


def _load(state: dict[str, Tensor], built: nn.Module) -> None:
    with blaming("the model's weights do not load into the spec"):
        loaded = built.load_state_dict(state, strict=False)
    if unmatched := loaded.unexpected_keys + loaded.missing_keys:
        raise ArchspecError(f"the spec and the model do not share {listing(unmatched, limit=4)}")


def _custom_backward(outputs: list[Tensor]) -> str:
    """The name of an autograd.Function on the way to these, if there is one."""
    pending: list[Any] = [output.grad_fn for output in outputs]
    seen = {None}
    while pending:
        if isinstance(node := pending.pop(), torch.autograd.function.BackwardCFunction):
            return type(node).__name__
        if node not in seen:
            seen.add(node)
            pending += [before for before, _ in node.next_functions]
    return ""


def _gradient(model: nn.Module, inputs: list[Tensor]) -> Tensor:
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    torch.autograd.backward([output.sin().sum() for output in results(model, inputs)])
    return torch.cat([tensor.grad.flatten() for tensor in inputs if tensor.grad is not None])


def _relative_error(ours: Tensor, theirs: Tensor, scale: Tensor) -> float:
    return ((ours - theirs).abs().max() / scale).item()


@torch.no_grad()
def _randomise(model: nn.Module, keys: set[str], inputs: list[Tensor]) -> None:
    """Leaves no layer at zero or the identity, and lets the input reach the output."""
    for key, tensor in model.state_dict().items():
        if key not in keys or not tensor.is_floating_point():
            continue
        if key.endswith(("bias", "running_mean")):
            tensor.uniform_(-0.2, 0.2)
        elif tensor.dim() > 1:
            bound = (3 * len(tensor) / tensor.numel()) ** 0.5
            tensor.uniform_(-bound, bound)
        else:
            tensor.uniform_(0.5, 1.5)

    def rescale(module: Any, _inputs: object, output: Tensor) -> Tensor:
        size = output.square().mean().sqrt().clamp(min=1e-3)
        module.weight /= size
        return output / size

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.Linear | nn.modules.conv._ConvNd):
                hooks.enter_context(module.register_forward_hook(rescale))
        results(model.eval(), inputs)
