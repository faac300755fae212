"""Layers of torchvision's Swin that are one op here, and are traced as one call.

They fold their windows into the batch, which no graph of our ops could. The proof runs the
original code, so it vouches for each stand-in.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.swin_transformer import PatchMerging, ShiftedWindowAttention


# Two underscores in an argument's name stand for a dot in a key.
@torch.library.custom_op("archspec::window_attention", mutates_args=())
def window_attention(
    x: Tensor,
    qkv__weight: Tensor,
    qkv__bias: Tensor,
    proj__weight: Tensor,
    proj__bias: Tensor,
    relative_position_bias_table: Tensor,
    relative_position_index: Tensor,
    heads: int,
    window: int,
    shift: int,
    dropout: float,
) -> Tensor:
    raise NotImplementedError("it is only traced")


@torch.library.custom_op("archspec::merge_patches", mutates_args=())
def merge_patches(x: Tensor) -> Tensor:
    raise NotImplementedError("it is only traced")


@window_attention.register_fake
def _attended(x: Tensor, *_: object) -> Tensor:
    return torch.empty_like(x)


@merge_patches.register_fake
def _merged(x: Tensor) -> Tensor:
    batch, height, width, features = x.shape
    return x.new_empty(batch, (height + 1) // 2, (width + 1) // 2, 4 * features)


def _attend(module: Any, x: Tensor) -> Tensor:
    x = window_attention(
        x,
        module.qkv.weight,
        module.qkv.bias,
        module.proj.weight,
        module.proj.bias,
        module.relative_position_bias_table,
        module.relative_position_index,
        module.num_heads,
        module.window_size[0],
        module.shift_size[0],
        module.attention_dropout,
    )
    return nn.functional.dropout(x, module.dropout, module.training)


def _merge(module: Any, x: Tensor) -> Tensor:
    merged: Tensor = module.reduction(module.norm(merge_patches(x)))
    return merged


_FORWARDS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    ShiftedWindowAttention: _attend,
    PatchMerging: _merge,
}


def has_stand_ins(model: nn.Module) -> bool:
    return any(type(module) in _FORWARDS for module in model.modules())


@contextmanager
def standing_in(model: nn.Module) -> Iterator[None]:
    with ExitStack() as stack:
        for module in model.modules():
            if forward := _FORWARDS.get(type(module)):
                module.forward = partial(forward, module)
                stack.callback(delattr, module, "forward")
        yield
