"""The modules that passes put in the place of layers."""

from math import prod

import torch
from torch import Tensor, nn

from archspec.ops import Shape
from archspec.ops.shapes import ceil_div


class SmallMapConv(nn.Module):
    """A 2-D convolution on a map of one size, as a matrix product. It has Conv2d's parameters."""

    # For each pair of an output position and an input position:
    taps: Tensor  # the index of the kernel's tap that links them
    reaches: Tensor  # whether any tap does

    def __init__(
        self,
        input: Shape,
        output: Shape,
        kernel: Shape,
        stride: Shape,
        padding: Shape,
        dilation: Shape,
        bias: bool,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(output[0], input[0], *kernel))
        self.bias = nn.Parameter(torch.empty(output[0])) if bias else None
        self.output_size = output[1:]

        # Whether each tap, at each output position, sees each input position.
        positions = torch.arange(1.0, prod(input[1:]) + 1, device="cpu")  # padding unfolds as 0
        seen = nn.functional.unfold(
            positions.view(1, *input[1:]), kernel, dilation, padding, stride
        )
        links = seen[:, :, None] == positions
        self.register_buffer("taps", links.byte().argmax(0).flatten(), persistent=False)
        self.register_buffer("reaches", links.any(0).view(-1, 1), persistent=False)
        self.everywhere = bool(self.reaches.all())
        rows, columns = links.flatten(1).any(1).view(kernel).nonzero().T.tolist()
        # The part of the weight that can have a gradient.
        self.live = (..., slice(min(rows), max(rows) + 1), slice(min(columns), max(columns) + 1))

    def forward(self, x: Tensor) -> Tensor:
        channels, outputs = len(self.weight), prod(self.output_size)
        by_tap = self.weight.permute(0, 2, 3, 1).flatten(1, 2)
        weight = by_tap.index_select(1, self.taps).to(x.dtype)
        if not self.everywhere:
            weight = weight * self.reaches
        matrix = weight.view(channels, outputs, -1).transpose(0, 1).flatten(0, 1)
        bias = None if self.bias is None else self.bias.repeat(outputs)
        y = nn.functional.linear(x.permute(0, 2, 3, 1).flatten(1), matrix, bias)
        return y.view(len(x), *self.output_size, channels).permute(0, 3, 1, 2)


class UnevenPool(nn.Module):
    """An adaptive pool that takes one axis at a time, window by window."""

    def __init__(self, reduction: str, sizes: Shape) -> None:
        super().__init__()
        self.reduction, self.sizes = reduction, sizes

    def forward(self, x: Tensor) -> Tensor:
        reduce = torch.amax if self.reduction == "max" else torch.mean
        for dim, count in enumerate(self.sizes, start=2):
            size = x.size(dim)
            edges = [(k * size // count, ceil_div((k + 1) * size, count)) for k in range(count)]
            x = torch.stack([reduce(x.narrow(dim, a, b - a), dim) for a, b in edges], dim)
        return x


class OverhangingPool(nn.Module):
    """A pool with `ceil_mode`, as padding up to the end of its last window and a plain pool."""

    def __init__(
        self, reduction: str, kernel: Shape, stride: Shape, padding: Shape, counts_padding: bool
    ) -> None:
        super().__init__()
        self.reduction, self.counts_padding = reduction, counts_padding
        self.kernel, self.stride, self.padding = kernel, stride, padding

    def forward(self, x: Tensor) -> Tensor:
        padding: list[int] = []  # as `pad` takes them: the last axis first
        overhang: list[int] = []
        for axis in reversed(range(len(self.kernel))):
            padding += [self.padding[axis]] * 2
            overhang += [0, self._overhang(axis, x.size(axis + 2))]
        both = [a + b for a, b in zip(padding, overhang, strict=True)]

        pad, rank = nn.functional.pad, len(self.kernel)
        if self.reduction == "max":
            max_pool = getattr(nn.functional, f"max_pool{rank}d")
            largest: Tensor = max_pool(pad(x, both, value=-torch.inf), self.kernel, self.stride)
            return largest
        avg_pool = getattr(nn.functional, f"avg_pool{rank}d")
        counted = pad(x.new_ones(1, 1, *x.shape[2:]), padding, value=float(self.counts_padding))
        mean: Tensor = avg_pool(pad(x, both), self.kernel, self.stride)
        share: Tensor = avg_pool(pad(counted, overhang), self.kernel, self.stride)
        return mean / share

    def _overhang(self, axis: int, size: int) -> int:
        kernel, stride, padding = self.kernel[axis], self.stride[axis], self.padding[axis]
        padded = size + 2 * padding
        last_start = ceil_div(padded - kernel, stride) * stride
        if last_start >= size + padding:  # PyTorch drops a window that starts in the padding
            return 0
        return last_start + kernel - padded
