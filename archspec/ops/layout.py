"""Ops that rearrange or pick values. Axes count from 0, the channels; the batch has none."""

from math import prod
from typing import Annotated

from archspec.diagnostics import quote
from archspec.ops.arguments import Count, Integer, Natural, Sizes
from archspec.ops.base import Argument, Call, Op
from archspec.ops.shapes import Shape, ShapeError, axis_of, divide, show, torch_dim, with_size


def _module(name: str, result: str, **values: object) -> Call:
    """A call of a small class that stores `values` and returns `result`."""
    stored = "".join(f"        self.{key} = {key}\n" for key in values)
    source = (
        f"class {name}(nn.Module):\n"
        f"    def __init__(self, {', '.join(values)}):\n        super().__init__()\n{stored}\n"
        f"    def forward(self, x):\n        return {result}\n"
    )
    return Call(name, tuple(Argument(*item) for item in values.items()), helpers=(source,))


class View(Op):
    saves = "nothing"
    storage = "view"


class Rearranging(View):
    keeps_rank = False

    def reach(self, shape: Shape) -> None:
        return None


class Identity(View):
    """Passes its input through."""

    name = "identity"
    synonyms = ("none", "skip", "noop")

    def call(self, shape: Shape) -> Call:
        return Call("nn.Identity")


class Flatten(Rearranging):
    """Joins `axis` and all after it into one. By default the output is a vector."""

    name = "flatten"

    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        first = axis_of(shape, self.axis)
        return (*shape[:first], prod(shape[first:]))

    def call(self, shape: Shape) -> Call:
        return Call("nn.Flatten", (Argument("start_dim", axis_of(shape, self.axis) + 1, 1),))


class Reshape(Rearranging):
    """Gives each sample another shape. One size may be -1, for the rest."""

    name = "reshape"
    synonyms = ("view", "Unflatten")

    shape: Annotated[Shape, Sizes(-1, one=False)]

    def output(self, shape: Shape) -> Shape:
        if 0 in self.shape or self.shape.count(-1) > 1:
            raise ShapeError("`shape` takes sizes from 1, and at most one -1", "shape")
        count, fixed = prod(shape), abs(prod(self.shape))
        if count % fixed if -1 in self.shape else count != fixed:
            message = f"the {count} values of {show(shape)} do not make {quote(self.shape)}"
            raise ShapeError(message, "shape")
        return tuple(count // fixed if size == -1 else size for size in self.shape)

    def call(self, shape: Shape) -> Call:
        return _module("Reshape", "x.reshape(x.size(0), *self.shape)", shape=self.shape)


class Permute(Rearranging):
    """Reorders the axes: `[1, 2, 0]` puts an image's channels last."""

    name = "permute"
    synonyms = ("transpose",)
    keeps_rank = True

    axes: Annotated[Shape, Sizes(0, one=False)]

    def output(self, shape: Shape) -> Shape:
        if sorted(self.axes) != list(range(len(shape))):
            message = f"`axes` must list each of 0 to {len(shape) - 1} once, for {show(shape)}"
            raise ShapeError(message, "axes", "axes count from 0, the channels; the batch has none")
        return tuple(shape[axis] for axis in self.axes)

    def call(self, shape: Shape) -> Call:
        return _module("Permute", "x.permute(self.dims)", dims=(0, *map(torch_dim, self.axes)))


class Split(View):
    """Cuts an axis into equal `parts` and puts out the one numbered `take`, from 0."""

    name = "split"
    synonyms = ("chunk", "channel_split")

    take: Natural
    parts: Count = 2
    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        if self.take >= self.parts:
            raise ShapeError(f"{self.parts} parts have no number {self.take}", "take")
        index = axis_of(shape, self.axis)
        size = divide(shape[index], "values" if index else "channels", self.parts, "parts")
        return with_size(shape, index, size)

    def call(self, shape: Shape) -> Call:
        result = "x.chunk(self.parts, self.dim)[self.take]"
        return _module("Split", result, take=self.take, parts=self.parts, dim=torch_dim(self.axis))


class Slice(View):
    """Keeps `start` up to `stop` along an axis, as a Python slice does."""

    name = "slice"
    synonyms = ("narrow", "crop", "Cropping2D")

    start: Integer = 0
    stop: Integer | None = None
    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        size = shape[axis_of(shape, self.axis)]
        start, stop = (
            edge + size if edge < 0 else edge
            for edge in (self.start, size if self.stop is None else self.stop)
        )
        if start < 0 or stop > size or stop - start < 1:
            raise ShapeError(f"this slice is empty or reaches outside an axis of {size}")
        return with_size(shape, self.axis, stop - start)

    def call(self, shape: Shape) -> Call:
        result = "x[(slice(None),) * self.dim + (slice(self.start, self.stop),)]"
        dim = axis_of(shape, self.axis) + 1
        return _module("Slice", result, start=self.start, stop=self.stop, dim=dim)


def _without(shape: Shape, axis: int, op: str) -> Shape:
    if len(shape) == 1:
        raise ShapeError(f"`{op}` would leave no axis of a vector", help="use `slice`")
    return with_size(shape, axis)


class Select(Rearranging):
    """Takes one index along an axis and drops that axis, as for a class token."""

    name = "select"

    index: Integer
    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        size = shape[axis_of(shape, self.axis)]
        if not -size <= self.index <= size - 1:
            raise ShapeError(f"an axis of {size} has no index {self.index}", "index")
        return _without(shape, self.axis, self.name)

    def call(self, shape: Shape) -> Call:
        result = "x.select(self.dim, self.index)"
        return _module("Select", result, index=self.index, dim=torch_dim(self.axis))


class Mean(Op):
    """The mean along one axis, such as over tokens."""

    name = "mean"
    keeps_rank = False
    saves = "nothing"

    axis: Integer
    keepdim: bool = False

    def output(self, shape: Shape) -> Shape:
        if self.keepdim:
            return with_size(shape, self.axis, 1)
        return _without(shape, self.axis, self.name)

    def reach(self, shape: Shape) -> None:
        return None

    def call(self, shape: Shape) -> Call:
        result = "x.mean(self.dim, keepdim=self.keepdim)"
        return _module("Mean", result, dim=torch_dim(self.axis), keepdim=self.keepdim)


class ChannelShuffle(Op):
    """Interleaves `groups` groups of channels."""

    name = "channel_shuffle"
    synonyms = ("shuffle",)
    saves = "nothing"

    groups: Count

    def output(self, shape: Shape) -> Shape:
        divide(shape[0], "channels", self.groups, "groups")
        return shape

    def call(self, shape: Shape) -> Call:
        # nn.ChannelShuffle has no ONNX form.
        result = "x.unflatten(1, (self.groups, -1)).transpose(1, 2).flatten(1, 2)"
        return _module("ChannelShuffle", result, groups=self.groups)
