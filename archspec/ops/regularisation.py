"""Layers that draw random numbers. All but `noise` do so only in training."""

from math import isclose, prod
from typing import Annotated

from pydantic import Field

from archspec.ops.arguments import Fraction, Positive
from archspec.ops.base import Argument, Call, NewOp, Op, small_module
from archspec.ops.shapes import Shape, spatial
from archspec.ops.traced import Fields, RandomMask, Traced, tidy

_STOCHASTIC_DEPTH = '''
class StochasticDepth(nn.Module):
    """In training, zeroes each sample with probability p and scales up the rest."""

    def __init__(self, p):
        super().__init__()
        self.p = p

    def extra_repr(self):
        return f"p={self.p}"

    def forward(self, x):
        if not self.training or self.p == 0:
            return x
        mask = x.new_empty((x.size(0),) + (1,) * (x.dim() - 1))
        return x * mask.bernoulli_(1 - self.p).div_(1 - self.p)
'''


class Dropout(Op):
    """Zeroes each value with probability `p`."""

    name = "dropout"
    saves = "nothing"
    random = True

    p: Fraction = 0.5

    def scratch(self, shape: Shape, itemsize: int) -> int:
        return prod(shape) * itemsize if self.p else 0

    def call(self, shape: Shape) -> Call:
        return Call("nn.Dropout", (Argument("p", self.p, positional=True),))


class ChannelDropout(Op):
    """Zeroes whole channels with probability `p`."""

    name = "channel_dropout"
    synonyms = ("Dropout2d", "SpatialDropout2D")
    functions = ("feature_dropout",)
    saves = "nothing"
    random = True

    p: Fraction = 0.5

    def output(self, shape: Shape) -> Shape:
        spatial(shape, self.name)
        return shape

    def call(self, shape: Shape) -> Call:
        return Call(f"nn.Dropout{len(shape) - 1}d", (Argument("p", self.p, positional=True),))


class StochasticDepth(Op):
    """Zeroes a whole sample with probability `p`. It ends the layers of a residual."""

    name = "stochastic_depth"
    synonyms = ("DropPath", "drop_connect")
    functions = ("mul",)
    saves = "nothing"
    random = True

    p: Annotated[float, Field(ge=0, lt=1)]

    def call(self, shape: Shape) -> Call:
        arguments = (Argument("p", self.p, positional=True),)
        return Call("StochasticDepth", arguments, helpers=(_STOCHASTIC_DEPTH,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        mask = call.arguments["other"]
        if not isinstance(mask, RandomMask):
            return None
        is_per_sample = prod(mask.shape[1:]) == 1
        if is_per_sample and isclose(mask.keep * mask.scale, 1):
            return {"p": tidy(1 - mask.keep)}
        return None


class Noise(NewOp):
    """Puts out normal noise in its input's shape, also in evaluation. It reads no input values."""

    name = "noise"
    synonyms = ("randn", "GaussianNoise")
    reads_input = False
    draws = True
    saves = "nothing"

    std: Positive = 1.0

    def call(self, shape: Shape) -> Call:
        return small_module("Noise", "self.std * torch.randn_like(x)", std=self.std)
