"""Runs the real module, and holds every inferred shape and parameter count against it."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from archspec.diagnostics import SpecError, fault
from archspec.network import Network, Node
from archspec.ops import Shape, show
from archspec.runtime.capacity import require_room_for_one_sample
from archspec.runtime.loading import instantiate

_HELP = "if this op is from a plugin, correct its shape rule; otherwise please report it"


class Confirmed(NamedTuple):
    layers: int
    parameters: int


def example_inputs(network: Network, batch: int = 1) -> tuple[Tensor, ...]:
    """Random inputs, the same each time, that leave the global generator alone."""
    generator = torch.Generator().manual_seed(0)
    return tuple(
        torch.randint(network.integers[name], (batch, *node.output), generator=generator)
        if name in network.integers
        else torch.randn(batch, *node.output, generator=generator)
        for name, node in network.inputs.items()
    )


def verify(model: nn.Module, network: Network) -> Confirmed:
    """Raises SpecError at the first layer where PyTorch disagrees."""
    require_room_for_one_sample(network)
    expected: dict[str, list[Node]] = defaultdict(list)
    for node in reversed(list(network.root.walk())):
        if node.is_module:
            expected[node.path].append(node)
    running: list[Node] = []

    def watch(path: str) -> tuple[Callable[..., None], Callable[..., None]]:
        def before(_module: nn.Module, inputs: tuple[Any, ...]) -> None:
            # A shared module's calls may run in another order than they are written in.
            calls, shape = expected[path], tuple(inputs[0].shape[1:])
            running.append(next((n for n in reversed(calls) if n.input == shape), calls[-1]))
            calls.remove(running[-1])

        def after(_module: nn.Module, _inputs: Any, output: Any) -> None:
            _compare(running[-1], output[0] if isinstance(output, tuple) else output)
            running.pop()

        return before, after

    with ExitStack() as stack, torch.inference_mode():
        for path in expected:
            module = model.get_submodule(path)
            before, after = watch(path)
            stack.enter_context(module.register_forward_pre_hook(before))
            stack.enter_context(module.register_forward_hook(after))
        stack.callback(model.train, model.training)
        try:
            result = model.eval()(*example_inputs(network))
        except SpecError:
            raise
        except Exception as error:  # a plugin may raise anything
            node = running[-1] if running else network.root
            message = f"PyTorch cannot run {node.path or 'the network'} on {show(node.input)}"
            raise fault("bad-shape", f"{message}: {error}", node.span, help=_HELP) from error

    results = result.values() if network.returns_dict else [result]
    for node, output in zip(network.outputs.values(), results, strict=True):
        _compare(node, output)
    pending = {node for nodes in expected.values() for node in nodes}
    return Confirmed(len(set(network.layers) - pending), _count_parameters(model, network))


def require_whole_state(model: nn.Module, network: Network) -> None:
    """Refuse a plugin that draws a tensor when it is built, and keeps it out of the state_dict."""
    plugins = [calls[0] for calls in network.calls.values() if calls[0].op.opaque]
    if not plugins:
        return
    with torch.random.fork_rng(devices=[]):
        other = instantiate(network)
    for layer in plugins:
        ours, theirs = (_unsaved(each.get_submodule(layer.path)) for each in (model, other))
        for name in ours:
            if torch.equal(ours[name], theirs[name]):
                continue
            raise fault(
                "bad-value",
                f"`{name}` of this `{layer.kind}` is random and is not saved, so each load of "
                "the weights would give another network",
                layer.span,
                help="register it as a persistent buffer",
            )


def _unsaved(module: nn.Module) -> dict[str, Tensor]:
    tensors = dict(module.named_buffers())
    for path, inner in module.named_modules():
        attributes = {f"{path}.{name}".lstrip("."): value for name, value in vars(inner).items()}
        # `weight_norm` and `spectral_norm` keep a `weight` that they derive from saved tensors.
        tensors |= {k: v for k, v in attributes.items() if isinstance(v, Tensor) and not v.grad_fn}
    saved = module.state_dict().keys()
    derived = {key.removesuffix("_orig") for key in saved}
    return {name: tensor for name, tensor in tensors.items() if name not in saved | derived}


def _compare(node: Node, output: Any) -> None:
    found: Shape | None = tuple(output.shape) if isinstance(output, Tensor) else None
    if found != (1, *node.output):
        gives = f"a {type(output).__name__}" if found is None else f"{show(found)} for a batch of 1"
        message = f"{node.path} was inferred to give {show(node.output)}, but gives {gives}"
        raise fault("bad-shape", message, node.span, help=_HELP)


def _count_parameters(model: nn.Module, network: Network) -> int:
    """Check the count of each layer and of the whole network, and return the latter."""
    # A reused layer has its parameters at its first call only.
    first_calls: dict[str, Node] = {layer.path: layer for layer in reversed(network.layers)}
    for path, node in (first_calls | {"": network.root}).items():
        count = sum(parameter.numel() for parameter in model.get_submodule(path).parameters())
        if count != node.parameters:
            message = f"{path or 'the network'} has {count:,} parameters, not {node.parameters:,}"
            raise fault("bad-shape", message, node.span, help=_HELP)
    return count
