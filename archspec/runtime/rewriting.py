"""Applies passes to a built module."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from archspec.codegen.text import literal
from archspec.network import Network
from archspec.ops import Call
from archspec.passes import Pass, Rewrite
from archspec.runtime.recomputation import recompute


def rewrite(model: nn.Module, network: Network, *passes: Pass) -> nn.Module:
    """A new module with the passes applied in turn. `model` is left as it is.

    The two share each tensor that no pass changed, so training the new one trains `model` too.
    """
    tensors = (*model.parameters(), *model.buffers())
    model = copy.deepcopy(model, {id(tensor): tensor for tensor in tensors})
    rewrites = []
    for each in passes:
        result = each(network)
        rewrites.append(result)
        _replace_layers(model, result)
        network = result.network
    for result in rewrites:  # only now is every layer the one that will run
        recompute(model, result.recomputed)
        for path in result.contiguous:
            _keep_contiguous(model.get_submodule(path))
        for path in result.in_fp32:
            layer = model.get_submodule(path)
            layer.forward = partial(_in_fp32, layer.forward)
        for path in result.dense_gradients:
            model.get_submodule(path).register_forward_hook(_make_gradient_dense)
        if result.logarithms:
            model.register_forward_hook(partial(_take_logarithms, result.logarithms))
    return model


def use_channels_last(model: nn.Module) -> nn.Module:
    """Lay out 2-D filters as the fast kernels want them, except where a pass forbade it."""
    exempt = {
        parameter
        for module in model.modules()
        if _contiguous_input in module._forward_pre_hooks.values()
        for parameter in module.parameters()
    }
    for parameter in model.parameters():
        if parameter not in exempt:
            parameter.data = channels_last(parameter.data)
    return model


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.to(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor


def _replace_layers(model: nn.Module, result: Rewrite) -> None:
    state = model.state_dict(keep_vars=True)
    with torch.no_grad():
        state |= result.convert(state)
    for path in result.replaced:
        layer = result.network.calls[path][0]
        with torch.device("meta"):  # its tensors come from `state`
            module = _construct(layer.op.call(layer.input))
        for name, _ in list(module.named_parameters()):
            tensor = state[f"{path}.{name}"]
            shared = isinstance(tensor, nn.Parameter)
            setattr(module, name, tensor if shared else nn.Parameter(tensor))
        model.set_submodule(path, module.train(model.get_submodule(path).training))


def _construct(call: Call) -> nn.Module:
    """The module that generated source would make for this call."""
    namespace = {"torch": torch, "nn": nn}
    given = [argument for argument in call.arguments if argument.value != argument.default]
    arguments = [literal(a.value) for a in given if a.positional]
    arguments += [f"{a.name}={literal(a.value)}" for a in given if not a.positional]
    exec("\n".join(call.helpers), namespace)
    module: nn.Module = eval(f"{call.module}({', '.join(arguments)})", namespace)
    return module


def _keep_contiguous(module: nn.Module) -> None:
    module.register_forward_pre_hook(_contiguous_input)
    for parameter in module.parameters():
        parameter.data = _with_plain_strides(parameter.data)


def _contiguous_input(_module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(map(_with_plain_strides, inputs))


def _with_plain_strides(tensor: Tensor) -> Tensor:
    """`contiguous` alone keeps the strides of axes of size 1, from which PyTorch picks a layout."""
    return tensor.contiguous().view(-1).view(tensor.shape)


def _in_fp32(forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if not torch.is_autocast_enabled(x.device.type):
        return forward(x)
    with torch.autocast(x.device.type, enabled=False):
        return forward(x.float()).to(torch.get_autocast_dtype(x.device.type))


def _make_gradient_dense(_module: nn.Module, _inputs: Any, output: Tensor) -> None:
    if output.requires_grad and output.is_contiguous(memory_format=torch.channels_last):
        output.register_hook(_dense)  # type: ignore[no-untyped-call]


def _dense(gradient: Tensor) -> Tensor:
    return gradient.contiguous(memory_format=torch.channels_last)


def _take_logarithms(names: frozenset[str], _module: nn.Module, _inputs: Any, result: Any) -> Any:
    def logarithm(probabilities: Tensor) -> Tensor:
        return probabilities.clamp(min=torch.finfo(probabilities.dtype).tiny).log()

    if isinstance(result, Tensor):
        return logarithm(result)
    return {name: logarithm(value) if name in names else value for name, value in result.items()}
