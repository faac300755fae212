"""Activations. Each takes PyTorch's arguments under PyTorch's names."""

from typing import ClassVar, Literal

from archspec.ops.arguments import Integer, Positive
from archspec.ops.base import Argument, Call, NewOp, Op, small_module
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    axis_of,
    channels_first,
    divide,
    torch_dim,
    with_size,
)
from archspec.ops.traced import Fields, Traced

_EXP = """
class Exp(nn.Module):
    def forward(self, x):
        return x.exp()
"""
_GATED = '''
class {name}(nn.Module):
    """The first half of an axis, times the {gate} of the second."""

    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        value, gate = x.chunk(2, self.dim)
        return value * nn.functional.{gate}(gate)
'''
_GATED_NAMES = {"sigmoid": "GLU", "silu": "SwiGLU", "gelu": "GEGLU", "relu": "ReGLU"}


class Activation(Op):
    module: ClassVar[str]
    trailing = True

    def call(self, shape: Shape) -> Call:
        return Call(f"nn.{self.module}", self.passed(*type(self).model_fields))


class Overwriting(Activation):
    """Saves memory and time by overwriting its input, where nothing else reads that input.

    Subclasses end their fields with `inplace`. The checker turns it off wherever it is unsafe.
    """

    tuning = ("inplace",)

    def call(self, shape: Shape) -> Call:
        call = super().call(shape)
        *others, inplace = call.arguments
        return call._replace(arguments=(*others, inplace._replace(default=False)))


class ReLU(Overwriting):
    """max(x, 0). It works in place where that is safe, unless `inplace` is false."""

    name, module, saves = "relu", "ReLU", "output"

    inplace: bool = True


class ReLU6(Overwriting):
    """ReLU, capped at 6."""

    name, module, functions = "relu6", "ReLU6", ("hardtanh", "clamp")

    inplace: bool = True

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        bounds = tuple(call.arguments.values())  # `relu6` itself has none
        return {} if bounds in ((), (0, 6)) else None


class LeakyReLU(Overwriting):
    """ReLU with a slope below zero."""

    name, module, saves = "leaky_relu", "LeakyReLU", "output"

    negative_slope: Positive = 0.01
    inplace: bool = True


class SiLU(Overwriting):
    """x * sigmoid(x), also called swish."""

    name, module, synonyms = "silu", "SiLU", ("swish",)

    inplace: bool = True


class Hardswish(Overwriting):
    """A piecewise approximation of SiLU."""

    name, module = "hardswish", "Hardswish"

    inplace: bool = True


class GELU(Activation):
    """The Gaussian error linear unit."""

    name, module = "gelu", "GELU"

    approximate: Literal["none", "tanh"] = "none"


class ELU(Activation):
    """The exponential linear unit."""

    name, module = "elu", "ELU"

    alpha: float = 1.0


class SELU(Activation):
    """The scaled, self-normalising ELU."""

    name, module = "selu", "SELU"


class Mish(Activation):
    """x * tanh(softplus(x))."""

    name, module = "mish", "Mish"


class Softplus(Activation):
    """A smooth ReLU."""

    name, module = "softplus", "Softplus"

    beta: Positive = 1.0


class Sigmoid(Activation):
    """The logistic function."""

    name, module, saves = "sigmoid", "Sigmoid", "output"


class Hardsigmoid(Activation):
    """A piecewise linear sigmoid."""

    name, module = "hardsigmoid", "Hardsigmoid"


class Tanh(Activation):
    """The hyperbolic tangent."""

    name, module, saves = "tanh", "Tanh", "output"


class Clamp(Op):
    """Keeps each value from `min` to `max`, as nn.Hardtanh does."""

    name, synonyms, functions = "clamp", ("Hardtanh", "clip"), ("hardtanh", "clip")
    trailing = True

    min: float | None = None
    max: float | None = None

    def output(self, shape: Shape) -> Shape:
        if self.min is None and self.max is None:
            raise ShapeError("`clamp` needs `min`, `max` or both")
        return shape

    def call(self, shape: Shape) -> Call:
        return small_module("Clamp", "x.clamp(self.min, self.max)", min=self.min, max=self.max)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return dict(zip(("min", "max"), call.arguments.values(), strict=True))


class PReLU(Activation):
    """ReLU with a learned slope below zero: one in all, or one for each channel."""

    name = "prelu"

    per_channel: bool = False

    def output(self, shape: Shape) -> Shape:
        return channels_first(shape, self.name) if self.per_channel else shape

    def parameters(self, shape: Shape) -> int:
        return shape[0] if self.per_channel else 1

    def call(self, shape: Shape) -> Call:
        count = Argument("num_parameters", self.parameters(shape), default=1, field="in")
        return Call("nn.PReLU", (count,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"per_channel": call.arguments["weight"].shape != (1,)}


class Distribution(Activation):
    saves = "output"
    defaults_to_features = True

    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        axis_of(shape, self.axis)
        return shape

    def call(self, shape: Shape) -> Call:
        return Call(f"nn.{self.module}", (Argument("dim", torch_dim(self.axis)),))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"axis": call.axis(call.arguments["dim"])}


class Softmax(Distribution):
    """Probabilities along an axis. A classifier does not end with it: the loss takes logits."""

    name, module = "softmax", "Softmax"

    def softmax_axis(self, shape: Shape) -> int:
        return axis_of(shape, self.axis)


class LogSoftmax(Distribution):
    """Log-probabilities along an axis."""

    name, module = "log_softmax", "LogSoftmax"


class Exp(NewOp):
    """e to the power of each value."""

    name = "exp"
    saves = "output"
    trailing = True

    def call(self, shape: Shape) -> Call:
        return Call("Exp", helpers=(_EXP,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {}


class GLU(NewOp):
    """A gated unit: half of the channels or features, times the `gate` of the other half."""

    name = "glu"
    synonyms = ("SwiGLU", "GEGLU", "gated_unit")
    trailing = True
    defaults_to_features = True

    gate: Literal["sigmoid", "silu", "gelu", "relu"] = "sigmoid"
    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        half = divide(shape[axis_of(shape, self.axis)], "values", 2, "halves")
        return with_size(shape, self.axis, half)

    def call(self, shape: Shape) -> Call:
        name = _GATED_NAMES[self.gate]
        source = _GATED.format(name=name, gate=self.gate)
        return Call(name, (Argument("dim", torch_dim(self.axis)),), helpers=(source,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"axis": call.axis(call.arguments["dim"])}
