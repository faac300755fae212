"""Tensors that are learned directly, and arithmetic with constants."""

from math import prod
from typing import Any

from archspec.ops.arguments import Dimensions
from archspec.ops.base import Argument, Call, Op, small_module
from archspec.ops.initialisation import Init, VectorInit
from archspec.ops.shapes import Shape, ShapeError, Tokens, show
from archspec.ops.traced import Fields, Traced, tidy

_LEARNED = '''
class Learned(nn.Module):
    """A learned tensor, the same for each sample of the batch."""

    def __init__(self, shape):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))
        self.shape = shape

    def extra_repr(self):
        return str(self.shape)

    def forward(self, x):
        return self.weight.expand(x.size(0), *self.shape)
'''
_BIAS = """
class Bias(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))

    def forward(self, x):
        return x + self.weight.expand(x.shape[1:])
"""
_SCALE = """
class Scale(nn.Module):
    def __init__(self, factor, shift=0.0):
        super().__init__()
        self.factor, self.shift = factor, shift

    def extra_repr(self):
        return f"{self.factor}, shift={self.shift}"

    def forward(self, x):
        return x * self.factor + self.shift if self.shift else x * self.factor
"""


class Learned(Op):
    """Puts out a learned tensor, by default of its input's shape, and reads no input values.

    Under `concat` it is a class token, under `add` a position embedding, and under `multiply` a
    layer scale. It starts as zeros unless `init` says otherwise.
    """

    name = "learned"
    family = "learned"
    synonyms = ("Parameter", "tensor", "cls_token", "layer_scale", "pos_embed")
    keeps_rank = False
    reads_input = False
    saves = "nothing"

    shape: Dimensions | None = None
    init: VectorInit | None = None

    def output(self, shape: Shape) -> Shape:
        if self.shape and len(self.shape) == len(shape):
            return type(shape)(self.shape)
        return self.shape or shape

    def parameters(self, shape: Shape) -> int:
        return prod(self.output(shape))

    def call(self, shape: Shape) -> Call:
        init = None if self.init == Init("zeros") else self.init
        arguments = (Argument("shape", self.output(shape), positional=True),)
        return Call("Learned", arguments, init, (_LEARNED,))

    def holds_positions(self) -> bool:
        return self.shape is None

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        return {"shape": (None, shape)} if self.output(shape) == shape else {}


class Bias(Op):
    """Adds a learned tensor that broadcasts as in PyTorch: by default one value a channel."""

    name = "bias"
    family = "learned"
    saves = "nothing"
    trailing = True

    shape: Dimensions | None = None
    init: VectorInit | None = None

    def sizes(self, shape: Shape) -> Shape:
        if isinstance(shape, Tokens):
            return self.shape or shape[-1:]
        return self.shape or (shape[0], *[1] * (len(shape) - 1))

    def output(self, shape: Shape) -> Shape:
        sizes = self.sizes(shape)
        pairs = zip(reversed(sizes), reversed(shape), strict=False)
        if len(sizes) > len(shape) or any(size not in (1, n) for size, n in pairs):
            raise ShapeError(f"{show(sizes)} does not broadcast to {show(shape)}", "shape")
        return shape

    def parameters(self, shape: Shape) -> int:
        return prod(self.sizes(shape))

    def call(self, shape: Shape) -> Call:
        init = None if self.init == Init("zeros") else self.init
        arguments = (Argument("shape", self.sizes(shape), positional=True),)
        return Call("Bias", arguments, init, (_BIAS,))


class Scale(Op):
    """`factor * x + shift`, with constants."""

    name = "scale"
    family = "learned"
    synonyms = ("Rescaling",)
    functions = ("mul", "div", "add", "sub", "rsub", "neg")
    saves = "nothing"
    trailing = True

    factor: float
    shift: float = 0.0

    def call(self, shape: Shape) -> Call:
        arguments = (Argument("factor", self.factor, positional=True), *self.passed("shift"))
        return Call("Scale", arguments, helpers=(_SCALE,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        number = call.arguments.get("other", 0)
        if not isinstance(number, int | float) or call.arguments.get("rounding_mode"):
            return None
        factor, shift = {
            "mul": (number, 0),
            "div": (1 / number if number else number, 0),
            "add": (1, number),
            "sub": (1, -number),
        }.get(call.function, (-1, number))  # `rsub` or `neg`
        return {"factor": tidy(factor), "shift": tidy(shift)}


class Power(Op):
    """Each value to a constant power. With -1 under `multiply`, it divides."""

    name = "power"
    family = "learned"
    synonyms = ("pow", "sqrt", "square", "reciprocal")
    functions = (*synonyms, "rsqrt")
    trailing = True

    exponent: float

    def call(self, shape: Shape) -> Call:
        return small_module("Power", "x**self.exponent", exponent=self.exponent)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        fixed = {"sqrt": 0.5, "rsqrt": -0.5, "square": 2, "reciprocal": -1}
        exponent = fixed.get(call.function, call.arguments.get("exponent"))
        return {"exponent": exponent} if isinstance(exponent, int | float) else None
