"""Layers whose numbers are written in the spec, and never learned."""

from math import comb, isclose, prod
from typing import Annotated

from pydantic import BeforeValidator, Field

from archspec.ops.arguments import Count, Positive, Size
from archspec.ops.base import Argument, Call, Op, Reach, channels_in
from archspec.ops.shapes import Shape, ShapeError, channels_first
from archspec.ops.traced import Constant, Fields, Traced
from archspec.ops.window import Window

_NORMALIZE = """
class Normalize(nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("std", torch.tensor(std), persistent=False)

    def forward(self, x):
        shape = (-1,) + (1,) * (x.dim() - 2)
        mean, std = self.mean.expand(x.size(1)), self.std.expand(x.size(1))
        return (x - mean.view(shape)) / std.view(shape)
"""
_BLUR = '''
class Blur{rank}d(nn.Module):
    """Filters each channel with a binomial kernel."""

    def __init__(self, channels, kernel_size, stride=1):
        super().__init__()
        row = torch.tensor([math.comb(kernel_size - 1, k) for k in range(kernel_size)])
        taps = {taps}
        self.stride = stride
        weight = (taps / taps.sum()).repeat(channels, 1{ones})
        self.register_buffer("weight", weight, persistent=False)

    def forward(self, x):
        return nn.functional.conv{rank}d(x, self.weight, stride=self.stride, groups=x.size(1))
'''
_TAPS = ("row", "row[:, None] * row", "row[:, None, None] * row[:, None] * row")
_NOT_EMPTY = Field(min_length=1)


def _as_tuple(value: object) -> object:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


class Normalize(Op):
    """`(x - mean) / std`, with one constant or one for each channel."""

    name = "normalize"
    synonyms = ("Normalization", "standardize")
    functions = ("sub", "add", "div", "mul")
    saves = "nothing"

    mean: Annotated[tuple[float, ...], _NOT_EMPTY, BeforeValidator(_as_tuple)] = (0.0,)
    std: Annotated[tuple[Positive, ...], _NOT_EMPTY, BeforeValidator(_as_tuple)] = (1.0,)

    def output(self, shape: Shape) -> Shape:
        channels_first(shape, self.name)
        for name, numbers in self:
            if len(numbers) > 1 and len(numbers) != shape[0]:
                message = f"`{name}` has {len(numbers)} numbers for {shape[0]} channels"
                raise ShapeError(message, name)
        return shape

    def call(self, shape: Shape) -> Call:
        arguments = (Argument("mean", self.mean), Argument("std", self.std))
        return Call("Normalize", arguments, helpers=(_NORMALIZE,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        other, rank = call.arguments["other"], len(call.input)
        if not isinstance(other, Constant):
            return None
        spatial_sizes = other.shape[::-1][: rank - 1]  # broadcasting aligns the last axes
        if prod(spatial_sizes) > 1:
            return None
        values = list(other.values)
        if call.function == "add":
            values = [-n for n in values]
        elif call.function == "mul":
            values = [1 / n if n else n for n in values]
        numbers = [float(f"{n:.7g}") for n in values]  # the digits that float32 holds
        return {"mean" if call.function in ("add", "sub") else "std": numbers}

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        match run:
            case [Normalize(mean=mean, std=[1]), Normalize(mean=[0], std=std)]:
                return {"mean": mean, "std": std}
        return None


class Blur(Op):
    """Smooths each channel with a binomial kernel, so that a stride aliases less. No padding."""

    name = "blur"
    synonyms = ("BlurPool", "antialias")
    functions = ("conv",)

    kernel: Annotated[Count, Field(le=16)] = 3
    stride: Size = 1

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, self.name, self.kernel, self.stride, 0)

    def output(self, shape: Shape) -> Shape:
        return (shape[0], *self.window(shape).slide(shape, self.name))

    def macs(self, shape: Shape) -> int:
        return prod(self.output(shape)) * prod(self.window(shape).kernel)

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        return self.window(shape).reach()

    def call(self, shape: Shape) -> Call:
        rank = len(shape) - 1
        source = _BLUR.format(rank=rank, taps=_TAPS[rank - 1], ones=", 1" * rank)
        kernel = Argument("kernel_size", self.kernel, field="kernel")
        arguments = (channels_in("channels", shape[0]), kernel, *self.passed("stride"))
        return Call(f"Blur{rank}d", arguments, helpers=("import math", source))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        weight = call.arguments["weight"]
        if not isinstance(weight, Constant) or call.arguments["bias"] or not weight.values:
            return None
        kernel, rank = weight.shape[-1], len(call.input) - 1
        row = [comb(kernel - 1, k) / 2 ** ((kernel - 1) * rank) for k in range(kernel)]
        binomial = all(map(isclose, row, weight.values))
        return {"kernel": kernel, "stride": call.size("stride")} if binomial else None
