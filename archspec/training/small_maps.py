"""Convolutions over feature maps so small that most of the kernel only ever sees padding."""

from collections import Counter
from math import prod

import torch
from torch import Tensor, nn

from archspec.network import Network
from archspec.ops import Shape


class SmallMapConv(nn.Module):
    """The same function and the same parameters as `conv`, as one matrix product."""

    taps: Tensor
    reaches: Tensor

    def __init__(self, conv: nn.Conv2d, size: Shape, output_size: Shape) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.output_size = output_size
        links = _tap_map(conv, size)
        self.register_buffer("taps", links.byte().argmax(0).flatten(), persistent=False)
        self.register_buffer("reaches", links.any(0).view(-1, 1), persistent=False)
        self.everywhere = bool(self.reaches.all())
        rows, columns = links.flatten(1).any(1).view(conv.kernel_size).nonzero().T.tolist()
        # The part of the weight that can have a gradient.
        self.live = (..., slice(min(rows), max(rows) + 1), slice(min(columns), max(columns) + 1))

    def forward(self, x: Tensor) -> Tensor:
        channels, outputs = len(self.weight), prod(self.output_size)
        weight = (
            self.weight.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, self.taps).to(x.dtype)
        )
        if not self.everywhere:
            weight = weight * self.reaches
        matrix = weight.view(channels, outputs, -1).transpose(0, 1).flatten(0, 1)
        bias = None if self.bias is None else self.bias.repeat(outputs)
        y = nn.functional.linear(x.permute(0, 2, 3, 1).flatten(1), matrix, bias)
        return y.view(len(x), *self.output_size, channels).permute(0, 3, 1, 2)


def use_small_map_convs(model: nn.Module, network: Network) -> None:
    """Swap them in where the matrix is at most twice the kernel. The state_dict stays as it is."""
    uses = Counter(layer.path for layer in network.layers)
    for layer in network.layers:
        conv, size, output_size = model.get_submodule(layer.path), layer.input[1:], layer.output[1:]
        if type(conv) is not nn.Conv2d or conv.groups > 1 or uses[layer.path] > 1:
            continue
        small = prod(size) * prod(output_size) <= 2 * prod(conv.kernel_size)
        if small and _tap_map(conv, size).any():
            model.set_submodule(layer.path, SmallMapConv(conv, size, output_size))


def _tap_map(conv: nn.Conv2d, size: Shape) -> Tensor:
    """Whether each tap, at each output position, sees each input position."""
    positions = torch.arange(1.0, prod(size) + 1)  # padding unfolds as 0, which is none of these
    padding = tuple(map(int, conv.padding))
    seen = nn.functional.unfold(
        positions.view(1, *size), conv.kernel_size, conv.dilation, padding, conv.stride
    )
    return seen[:, :, None] == positions
