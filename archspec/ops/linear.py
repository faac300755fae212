"""The fully connected layer."""

from math import prod
from typing import Literal

from archspec.ops.arguments import Count
from archspec.ops.base import Argument, Call, Op, Reach, channels_in
from archspec.ops.initialisation import MatrixInit
from archspec.ops.shapes import Shape, ShapeError, show, with_size
from archspec.ops.traced import Fields, Traced


class Linear(Op):
    """A fully connected layer on a vector, on tokens or, with `axis: -1`, on any last axis."""

    name = "linear"
    family = "linear"
    synonyms = ("Dense", "fc", "fully_connected")
    storage = "own"
    along_last_axis = True
    defaults_to_features = True

    out: Count
    bias: bool = True
    init: MatrixInit | None = None
    axis: Literal[-1] | None = None

    def output(self, shape: Shape) -> Shape:
        if len(shape) > 1 and self.axis is None:
            help = "put `global_avg_pool` or `flatten` before it"
            if len(shape) == 2:
                help += "; for [tokens, features], give it `axis: -1`"
            message = f"`linear` needs a vector, but its input is a feature map of {show(shape)}"
            raise ShapeError(message, help=help)
        return with_size(shape, -1, self.out)

    def parameters(self, shape: Shape) -> int:
        biases = self.out if self.bias else 0
        return shape[-1] * self.out + biases

    def macs(self, shape: Shape) -> int:
        return prod(shape) * self.out

    def reach(self, shape: Shape) -> tuple[Reach, ...] | None:
        return None

    def matrix(self, shape: Shape) -> Shape:
        return (self.out, shape[-1])

    def absorbing_affine(self, shape: Shape) -> Op | None:
        is_vector = len(shape) == 1  # otherwise its features are not the channels
        return self.model_copy(update={"bias": True}) if is_vector else None

    def call(self, shape: Shape) -> Call:
        arguments = (
            channels_in("in_features", shape[-1]),
            Argument("out_features", self.out, field="out", positional=True),
            *self.passed("bias"),
        )
        return Call("nn.Linear", arguments, self.init)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        axis = -1 if len(call.input) > 1 else None
        return {"out": call.output[-1], "bias": call.arguments["bias"] is not None, "axis": axis}
