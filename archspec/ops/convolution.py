"""Convolutions."""

from math import prod
from typing import Any

from archspec.ops.arguments import CausalPadding, Count, Groups, Margin, Padding, Positive, Size
from archspec.ops.base import Argument, Call, Op, Reach, channels_in
from archspec.ops.initialisation import MatrixInit
from archspec.ops.resizing import Pad
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    TooSmall,
    ceil_div,
    compact,
    divide,
    per_axis,
    show,
)
from archspec.ops.traced import Fields, Stored, Traced, tidy
from archspec.ops.traits import Filters
from archspec.ops.window import PAD_SAME, Window

_SAME_CONV = """
class Same{base}(nn.{base}):
    def forward(self, x):
        x = pad_same(x, self.kernel_size, self.stride, self.dilation)
        return super().forward(x)
"""
_CAUSAL_CONV = """
class Causal{base}(nn.{base}):
    def forward(self, x):
        sides = []
        for axis in reversed(range(len(self.kernel_size))):
            sides += [self.dilation[axis] * (self.kernel_size[axis] - 1), 0]
        return super().forward(nn.functional.pad(x, sides))
"""
_STANDARDIZED = '''
class Standardized{base}(nn.{base}):
    """Gives each filter a mean of 0, and a variance of 1 or else a learned length."""

    def __init__(self, *args, eps=1e-5, gain=None, same=False, **kwargs):
        super().__init__(*args, **kwargs)
        self.eps, self.same = eps, same
        self.gain = gain and nn.Parameter(torch.ones(self.out_channels{ones}))
        self.scale = gain and gain * self.weight[0].numel() ** -0.5

    def forward(self, x):
        if self.same:
            x = pad_same(x, self.kernel_size, self.stride, self.dilation)
        weight = nn.functional.layer_norm(self.weight, self.weight.shape[1:], eps=self.eps)
        if self.gain is not None:
            weight = weight * self.gain * self.scale
        return self._conv_forward(x, weight, self.bias)
'''


class Convolution(Op):
    storage = "own"

    out: Count | None = None
    kernel: Size = 1
    stride: Size = 1
    padding: Padding = 0
    dilation: Size = 1
    groups: Groups = 1
    bias: bool = True
    init: MatrixInit | None = None

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, self.name, self.kernel, self.stride, self.padding, self.dilation)

    def width(self, shape: Shape) -> int:
        return self.out or shape[0]

    def group_count(self, shape: Shape) -> int:
        return shape[0] if isinstance(self.groups, str) else self.groups

    def checked_width(self, shape: Shape) -> int:
        divide(shape[0], "input channels", self.group_count(shape), "groups")
        divide(self.width(shape), "output channels", self.group_count(shape), "groups")
        return self.width(shape)

    def weights(self, shape: Shape) -> int:
        taps = prod(self.window(shape).kernel)
        return self.width(shape) * (shape[0] // self.group_count(shape)) * taps

    def parameters(self, shape: Shape) -> int:
        biases = self.width(shape) if self.bias else 0
        return self.weights(shape) + biases

    def arguments(self, shape: Shape) -> tuple[Argument, ...]:
        depthwise = self.groups == "depthwise"
        width_field = "out" if self.out else "in"
        return (
            channels_in("in_channels", shape[0]),
            Argument("out_channels", self.width(shape), field=width_field, positional=True),
            *self.window(shape).arguments(),
            Argument("groups", self.group_count(shape), 1, "in" if depthwise else None),
            *self.passed("bias"),
        )

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        weight, padding = call.arguments["weight"], call.arguments["padding"]
        if not isinstance(weight, Stored):
            return None
        names = ("stride", "dilation", "output_padding")
        return {name: call.size(name) for name in names if name in call.arguments} | {
            "out": call.output[0],
            "kernel": compact(weight.shape[2:]),
            "padding": padding if isinstance(padding, str) else call.size("padding"),
            "groups": call.arguments["groups"],
            "bias": call.arguments["bias"] is not None,
        }

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        found: dict[str, tuple[Any, ...]] = {"padding": self.window(shape).paddings()}
        if self.groups == shape[0] > 1:
            found["groups"] = ("depthwise", self.groups)
            found["out"] = (self.out, None) if self.out == shape[0] else (self.out,)
        return found


class Sliding(Convolution):
    """A convolution that is not transposed."""

    def output(self, shape: Shape) -> Shape:
        sizes = self.window(shape).slide(shape, self.name)
        return (self.checked_width(shape), *sizes)

    def macs(self, shape: Shape) -> int:
        return self.weights(shape) * prod(self.output(shape)[1:])

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        return self.window(shape).reach()

    def filters(self, shape: Shape) -> Filters:
        return Filters(self.window(shape), self.group_count(shape), self.bias, as_stored=False)

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        match run:
            case [Pad(mode="constant", value=0) as pad, Sliding(padding=0) as conv]:
                if type(conv) is cls and pad.sides(shape) == conv.window(shape).same_sides(shape):
                    return vars(conv) | {"padding": "same"}
        return None


class Conv(Sliding):
    """Convolution over 1, 2 or 3 axes. Without `out`, the channel count stays.

    With `padding: causal`, an output sees no later position.
    """

    name = "conv"
    family = "convolution"
    synonyms = ("Conv1d", "Conv2d", "Conv3d", "Convolution", "DepthwiseConv2D")

    padding: CausalPadding = 0

    def filters(self, shape: Shape) -> Filters:
        return super().filters(shape)._replace(as_stored=True)

    def absorbing_affine(self, shape: Shape) -> Op:
        return self.model_copy(update={"bias": True})

    def call(self, shape: Shape) -> Call:
        base = f"Conv{len(shape) - 1}d"
        if self.padding == "causal":
            source = _CAUSAL_CONV.format(base=base)
            return Call(f"Causal{base}", self.arguments(shape), self.init, (source,))
        if self.window(shape).padding is None:
            helpers = (PAD_SAME, _SAME_CONV.format(base=base))
            return Call(f"Same{base}", self.arguments(shape), self.init, helpers)
        return Call(f"nn.{base}", self.arguments(shape), self.init)


class StandardizedConv(Sliding):
    """A convolution with weight standardisation: each filter has mean 0 and variance 1.

    With `gain`, each filter instead has that length, times a factor that it learns.
    """

    name = "standardized_conv"
    family = "convolution"
    synonyms = ("StdConv2d", "WSConv2d", "ScaledStdConv2d")

    eps: Positive = 1e-5
    gain: Positive | None = None

    def parameters(self, shape: Shape) -> int:
        return super().parameters(shape) + (self.width(shape) if self.gain else 0)

    def call(self, shape: Shape) -> Call:
        base = f"Conv{len(shape) - 1}d"
        same = Argument("same", self.window(shape).padding is None, False)
        arguments = (*self.arguments(shape), *self.passed("eps", "gain"), same)
        source = _STANDARDIZED.format(base=base, ones=", 1" * len(shape))
        return Call(f"Standardized{base}", arguments, self.init, (PAD_SAME, source))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        gain, taps = call.arguments["gain"], prod(call.arguments["weight"].shape[1:])
        own = {"eps": call.arguments["eps"], "gain": gain and tidy(gain.factor * taps**0.5)}
        return (super().from_torch(call) or {}) | own


class ConvTranspose(Convolution):
    """Transposed convolution. `kernel: 2, stride: 2` doubles the size."""

    name = "conv_transpose"
    family = "convolution"
    synonyms = ("ConvTranspose2d", "Conv2DTranspose", "deconv", "transposed_conv")

    output_padding: Margin = 0

    def output(self, shape: Shape) -> Shape:
        window = self.window(shape)
        if window.padding is None:
            help = "`padding: half` with `output_padding` one below the stride multiplies the size"
            raise ShapeError("`same` padding is uneven here, which PyTorch lacks", "padding", help)
        extra = per_axis(self.output_padding, len(shape) - 1, "output_padding")
        limits = map(max, window.stride, window.dilation)
        if any(size >= limit for size, limit in zip(extra, limits, strict=True)):
            message = "`output_padding` must be below the stride or the dilation"
            raise ShapeError(message, "output_padding")
        axes = zip(shape[1:], window.stride, window.extent, window.padding, extra, strict=True)
        sizes = tuple((n - 1) * s + e - 2 * p + x for n, s, e, p, x in axes)
        if any(size < 1 for size in sizes):
            raise TooSmall(f"the padding of this `{self.name}` leaves nothing of {show(shape[1:])}")
        return (self.checked_width(shape), *sizes)

    def macs(self, shape: Shape) -> int:
        return self.weights(shape) * prod(shape[1:])

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        return tuple(
            Reach(ceil_div(extent, int(stride)), 1 / stride)
            for extent, stride in self.window(shape).reach()
        )

    def call(self, shape: Shape) -> Call:
        extra = compact(per_axis(self.output_padding, len(shape) - 1, "output_padding"))
        arguments = (*self.arguments(shape), Argument("output_padding", extra, 0))
        return Call(f"nn.ConvTranspose{len(shape) - 1}d", arguments, self.init)
