"""Ops that make a feature map larger."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from archspec.diagnostics import quote
from archspec.ops.arguments import Count, Margin, Natural, Size, Sizes
from archspec.ops.base import Argument, Call, Op, Reach, small_module
from archspec.ops.operands import OptionalSizeOf
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    TooSmall,
    channels_first,
    compact,
    divide,
    per_axis,
    show,
    spatial,
)
from archspec.ops.traced import Fields, Traced

LOWEST = -3e38  # stands for minus infinity, which a spec cannot write
_RESIZE = '''
class Resize(nn.Upsample):
    """Resizes a feature map to the size of another."""

    def forward(self, x, like):
        return nn.functional.interpolate(
            x, like.shape[2:], mode=self.mode, align_corners=self.align_corners
        )
'''
_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


class Upsample(Op):
    """Resizes by a whole `scale` (by default 2), to a `size`, or to be `like` another step.

    `linear` follows the input's rank; `bilinear` and `trilinear` insist on theirs.
    """

    name = "upsample"
    family = "resizing"
    synonyms = ("UpSampling2D", "interpolate", "resize")
    functions = tuple(f"upsample_{mode}" for mode in ("nearest", *_RANK_OF_MODE))
    saves = "nothing"

    scale: Size | None = None
    size: Size | None = None
    mode: Literal["nearest", "linear", "bilinear", "trilinear", "bicubic"] = "nearest"
    align_corners: bool = False
    like: OptionalSizeOf = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.scale, self.size, self.like))) > 1:
            raise ValueError("`upsample` takes only one of `scale`, `size` and `like`")
        if self.align_corners and self.mode == "nearest":
            raise ValueError("`align_corners` needs a `mode` that interpolates")
        return self

    def scales(self, shape: Shape) -> Shape:
        return per_axis(self.scale or 2, len(shape) - 1, "scale")

    def output(self, shape: Shape) -> Shape:
        rank = len(spatial(shape, self.name))
        if self.mode != "linear" and _RANK_OF_MODE.get(self.mode, rank) != rank:
            raise ShapeError(f"`{self.mode}` does not fit a {rank}-D input", "mode", "use `linear`")
        if self.like:
            if len(self.like.shape) != len(shape):
                message = f"{show(shape)} has other axes than {show(self.like.shape)}"
                raise ShapeError(message, "like")
            return (shape[0], *spatial(self.like.shape, "like"))
        if self.size:
            return (shape[0], *per_axis(self.size, rank, "size"))
        return (shape[0], *(n * s for n, s in zip(shape[1:], self.scales(shape), strict=True)))

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        extent = {"nearest": 1, "bicubic": 4}.get(self.mode, 2)
        sizes = zip(shape[1:], self.output(shape)[1:], strict=True)
        return tuple(Reach(extent, n / size) for n, size in sizes)

    def call(self, shape: Shape) -> Call:
        mode: str = self.mode
        if mode == "linear":
            mode = ("linear", "bilinear", "trilinear")[len(shape) - 2]
        how = (
            Argument("mode", mode, "nearest"),
            Argument("align_corners", self.align_corners or None, None),
        )
        if self.like:
            return Call("Resize", how, helpers=(_RESIZE,))
        if self.size:
            return Call("nn.Upsample", (Argument("size", compact(self.output(shape)[1:])), *how))
        factor = Argument("scale_factor", compact(self.scales(shape)), field="scale")
        return Call("nn.Upsample", (factor, *how))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        sizes = list(zip(call.input[1:], call.output[1:], strict=True))
        fields: Fields = {"size": compact(call.output[1:])}
        if all(n > 1 and size % n == 0 for n, size in sizes):
            fields = {"scale": compact(tuple(size // n for n, size in sizes))}
        corners = call.arguments.get("align_corners", False)
        return fields | {"mode": call.function.removeprefix("upsample_"), "align_corners": corners}


class Expand(Op):
    """Repeats axes of size 1 up to a `shape`, as `add` does not by itself. -1 keeps a size."""

    name = "expand"
    family = "resizing"
    synonyms = ("broadcast_to", "RepeatVector")
    functions = ("expand_as", "broadcast_to", "repeat")
    saves = "nothing"
    storage = "view"

    shape: Annotated[Shape, Sizes(-1, one=False)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if 0 in self.shape:
            raise ValueError("`shape` takes sizes from 1, or -1")
        return self

    def output(self, shape: Shape) -> Shape:
        pairs = list(zip(shape, self.shape, strict=False))
        fits = all(size == -1 or size == n or n == 1 for n, size in pairs)
        if len(shape) != len(self.shape) or not fits:
            raise ShapeError(f"{show(shape)} does not expand to {quote(self.shape)}", "shape")
        return type(shape)(n if size == -1 else size for n, size in pairs)

    def reach(self, shape: Shape) -> None:
        return None

    def call(self, shape: Shape) -> Call:
        return small_module("Expand", "x.expand(-1, *self.shape)", shape=self.shape)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        pairs = zip(call.input, call.output, strict=False)
        return {"shape": [-1 if n == size else size for n, size in pairs]}


class Pad(Op):
    """Pads each axis after the channels: by `padding` on both sides, unless `after` differs."""

    name = "pad"
    family = "resizing"
    synonyms = ("ZeroPad2d", "ZeroPadding2D", "ReflectionPad2d", "ConstantPad2d", "padding")
    functions = ("constant_pad_nd",)
    saves = "nothing"

    padding: Margin
    after: Margin | None = None
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant"
    value: float = 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.value and self.mode != "constant":
            raise ValueError("`value` needs `mode: constant`")
        return self

    def sides(self, shape: Shape) -> list[tuple[int, int]]:
        rank = len(spatial(shape, self.name))
        before = per_axis(self.padding, rank, "padding")
        after = before if self.after is None else per_axis(self.after, rank, "after")
        return list(zip(before, after, strict=True))

    def output(self, shape: Shape) -> Shape:
        axes = list(zip(shape[1:], self.sides(shape), strict=True))
        # PyTorch needs the input to be this much larger than the padding.
        spare = {"reflect": 1, "circular": 0}.get(self.mode)
        if spare is not None and any(n < max(sides) + spare for n, sides in axes):
            raise TooSmall(f"{show(shape[1:])} is too small for this much `{self.mode}` padding")
        return (shape[0], *(n + sum(sides) for n, sides in axes))

    def call(self, shape: Shape) -> Call:
        last_first = tuple(side for sides in reversed(self.sides(shape)) for side in sides)
        arguments = [Argument("padding", compact(last_first), positional=True)]
        if self.mode == "constant":
            arguments.append(Argument("value", self.value, positional=True))
        kind = {"reflect": "Reflection", "replicate": "Replication"}.get(self.mode, self.mode)
        return Call(f"nn.{kind.title()}Pad{len(shape) - 1}d", tuple(arguments))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        if call.output[0] != call.input[0]:
            return None
        count = 2 * (len(call.input) - 1)
        # PyTorch lists (before, after) from the last axis, and may leave out the first axes.
        last_first = (*call.arguments["pad"], *[0] * count)[:count]
        before, after = compact(last_first[-2::-2]), compact(last_first[::-2])
        return {
            "padding": before,
            "after": None if after == before else after,
            "mode": call.arguments.get("mode", "constant"),
            "value": max(call.arguments["value"] or 0.0, LOWEST),
        }


class PadChannels(Op):
    """Adds channels of zeros: `padding` on both sides, unless `after` differs."""

    name = "pad_channels"
    family = "resizing"
    functions = ("pad", "constant_pad_nd")
    saves = "nothing"

    padding: Natural
    after: Natural | None = None

    def output(self, shape: Shape) -> Shape:
        after = self.padding if self.after is None else self.after
        return (self.padding + channels_first(shape, self.name)[0] + after, *shape[1:])

    def call(self, shape: Shape) -> Call:
        after = self.padding if self.after is None else self.after
        result = "nn.functional.pad(x, (0, 0) * (x.dim() - 2) + (self.padding, self.after))"
        return small_module("PadChannels", result, padding=self.padding, after=after)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        *others, before, after = call.arguments["pad"]
        if any(others) or call.arguments["value"] or call.output[0] == call.input[0]:
            return None
        return {"padding": before, "after": None if after == before else after}


class PixelShuffle(Op):
    """Trades `scale` squared channels for a 2-D map that is `scale` times as large."""

    name = "pixel_shuffle"
    family = "resizing"
    synonyms = ("depth_to_space",)
    saves = "nothing"

    scale: Count

    def output(self, shape: Shape) -> Shape:
        if len(channels_first(shape, self.name)) != 3:
            raise ShapeError(f"`{self.name}` needs a 2-D feature map, not {show(shape)}")
        channels = divide(shape[0], "channels", self.scale**2, "pixels")
        return (channels, shape[1] * self.scale, shape[2] * self.scale)

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        return (Reach(1, 1 / self.scale),) * 2

    def call(self, shape: Shape) -> Call:
        return Call("nn.PixelShuffle", (Argument("scale", self.scale, positional=True),))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"scale": call.arguments["upscale_factor"]}
