"""Ops that reduce one axis to a single value."""

from typing import ClassVar

from archspec.ops.arguments import Integer
from archspec.ops.base import Call, Op, small_module
from archspec.ops.shapes import Shape, axis_of, torch_dim, with_size, without_axis
from archspec.ops.traced import Fields, Traced


class Reduction(Op):
    keeps_rank = False
    method: ClassVar[str]

    axis: Integer
    keepdim: bool = False

    def output(self, shape: Shape) -> Shape:
        if self.keepdim:
            return with_size(shape, self.axis, 1)
        return without_axis(shape, self.axis, self.name)

    def reach(self, shape: Shape) -> None:
        return None

    def call(self, shape: Shape) -> Call:
        result = f"x.{self.method}(dim=self.dim, keepdim=self.keepdim)"
        dim = torch_dim(self.axis)
        return small_module(self.name.title(), result, dim=dim, keepdim=self.keepdim)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        if "dim" not in call.arguments:  # the larger of two tensors
            return None
        axis, *others = call.axes()
        return None if others else {"axis": axis, "keepdim": call.arguments["keepdim"]}


class Mean(Reduction):
    """The mean along one axis, such as over tokens."""

    name, method, saves = "mean", "mean", "nothing"

    def averages_positions(self, shape: Shape) -> bool:
        return axis_of(shape, self.axis) > 0


class Sum(Reduction):
    """The sum along one axis."""

    name, method, saves = "sum", "sum", "nothing"


class Max(Reduction):
    """The maximum along one axis, such as over the channels for a spatial gate."""

    name, method, functions = "max", "amax", ("amax",)


class Length(Reduction):
    """The Euclidean length along one axis."""

    name, method, functions = "length", "norm", ("norm", "linalg_vector_norm")

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        euclidean = call.arguments.get("ord", call.arguments.get("p")) == 2
        return super().from_torch(call) if euclidean else None
