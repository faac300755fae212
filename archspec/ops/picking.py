"""Ops that keep a part of an axis."""

from typing import Any

from archspec.ops.arguments import Count, Integer, Natural
from archspec.ops.base import Call, NewOp, Reach, small_module
from archspec.ops.layout import Rearranging, View
from archspec.ops.operands import SizeOf
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    axis_of,
    ceil_div,
    divide,
    show,
    spatial,
    torch_dim,
    with_size,
    without_axis,
)
from archspec.ops.traced import Fields, Traced

_CROP = '''
class Crop(nn.Module):
    """Keeps the centre of a feature map, at the size of another."""

    def forward(self, x, like):
        for dim in range(2, x.dim()):
            x = x.narrow(dim, (x.size(dim) - like.size(dim)) // 2, like.size(dim))
        return x
'''


class Split(View):
    """Cuts an axis into equal `parts` and puts out the one numbered `take`, from 0."""

    name = "split"
    synonyms = ("chunk", "channel_split")
    functions = ("slice",)
    defaults_to_features = True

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
        dim = torch_dim(self.axis)
        return small_module("Split", result, take=self.take, parts=self.parts, dim=dim)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        if call.function != "slice" or "parts" not in call.arguments:
            return None
        axis = call.axis(call.arguments["dim"])
        take = call.arguments["start"] // call.output[axis]
        return {"take": take, "parts": call.arguments["parts"], "axis": axis}


class Slice(View):
    """Keeps `start` up to `stop` along an axis, as a Python slice does."""

    name = "slice"
    synonyms = ("narrow", "Cropping2D")
    defaults_to_features = True
    functions = ("narrow",)

    start: Integer = 0
    stop: Integer | None = None
    axis: Integer = 0
    step: Count = 1

    def output(self, shape: Shape) -> Shape:
        size = shape[axis_of(shape, self.axis)]
        start = self.start
        stop = size if self.stop is None else self.stop
        if start < 0:
            start += size
        if stop < 0:
            stop += size
        if start < 0 or stop > size or stop - start < 1:
            raise ShapeError(f"this slice is empty or reaches outside an axis of {size}")
        return with_size(shape, self.axis, ceil_div(stop - start, self.step))

    def call(self, shape: Shape) -> Call:
        result = "x[(slice(None),) * self.dim + (slice(self.start, self.stop, self.step),)]"
        dim = axis_of(shape, self.axis) + 1
        return small_module(
            "Slice", result, start=self.start, stop=self.stop, step=self.step, dim=dim
        )

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        axis, start = call.axis(call.arguments["dim"]), call.arguments["start"] or 0
        size, step = call.input[axis], call.arguments.get("step", 1)
        stop = start % size + call.output[axis] * step
        return {"start": start, "stop": stop if stop < size else None, "axis": axis, "step": step}

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        return {"stop": (None, shape[self.axis])} if self.stop is None else {}

    def reach(self, shape: Shape) -> tuple[Reach, ...]:
        axis = axis_of(shape, self.axis)
        return tuple(Reach(1, self.step if n == axis else 1) for n in range(1, len(shape)))


class Select(Rearranging):
    """Takes one index along an axis and drops that axis, as for a class token."""

    name = "select"

    index: Integer
    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        size = shape[axis_of(shape, self.axis)]
        if not -size <= self.index <= size - 1:
            raise ShapeError(f"an axis of {size} has no index {self.index}", "index")
        return without_axis(shape, self.axis, self.name)

    def call(self, shape: Shape) -> Call:
        result = "x.select(self.dim, self.index)"
        return small_module("Select", result, index=self.index, dim=torch_dim(self.axis))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"index": call.arguments["index"], "axis": call.axis(call.arguments["dim"])}


class Crop(NewOp):
    """Keeps the centre of a feature map, at the size of the one that `like` names."""

    name = "crop"
    synonyms = ("center_crop",)
    saves = "nothing"
    storage = "view"

    like: SizeOf

    def output(self, shape: Shape) -> Shape:
        sizes, wanted = spatial(shape, self.name), spatial(self.like.shape, "like")
        if len(sizes) != len(wanted) or any(a < b for a, b in zip(sizes, wanted, strict=True)):
            raise ShapeError(f"{show(sizes)} cannot be cropped to {show(wanted)}", "like")
        return (shape[0], *wanted)

    def call(self, shape: Shape) -> Call:
        return Call("Crop", helpers=(_CROP,))
