"""Tensors that are learned directly, and arithmetic with constants."""

from math import prod

from archspec.ops.arguments import Dimensions
from archspec.ops.base import Argument, Call, Op
from archspec.ops.initialisation import Init, VectorInit
from archspec.ops.shapes import Shape

_LEARNED = '''
class Learned(nn.Module):
    """A learned tensor, the same for each sample of the batch."""

    def __init__(self, shape):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))
        self.shape = shape

    def forward(self, x):
        return self.weight.expand(x.size(0), *self.shape)
'''
_SCALE = """
class Scale(nn.Module):
    def __init__(self, factor, shift=0.0):
        super().__init__()
        self.factor, self.shift = factor, shift

    def forward(self, x):
        return x * self.factor + self.shift if self.shift else x * self.factor
"""


class Learned(Op):
    """Puts out a learned tensor, by default of its input's shape, and reads no input values.

    Under `concat` it is a class token, under `add` a position embedding, and under `multiply` a
    layer scale. It starts as zeros unless `init` says otherwise.
    """

    name = "learned"
    synonyms = ("Parameter", "tensor", "cls_token", "layer_scale", "pos_embed")
    keeps_rank = False
    saves = "nothing"

    shape: Dimensions | None = None
    init: VectorInit | None = None

    def output(self, shape: Shape) -> Shape:
        return self.shape or shape

    def parameters(self, shape: Shape) -> int:
        return prod(self.output(shape))

    def call(self, shape: Shape) -> Call:
        init = None if self.init == Init("zeros") else self.init
        arguments = (Argument("shape", self.output(shape), positional=True),)
        return Call("Learned", arguments, init, (_LEARNED,))


class Scale(Op):
    """`factor * x + shift`, with constants."""

    name = "scale"
    synonyms = ("Rescaling", "mul")
    saves = "nothing"
    trailing = True

    factor: float
    shift: float = 0.0

    def call(self, shape: Shape) -> Call:
        arguments = (Argument("factor", self.factor, positional=True), *self.passed("shift"))
        return Call("Scale", arguments, helpers=(_SCALE,))
