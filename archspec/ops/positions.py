"""Ops that tell a network where a token is, or which step of a diffusion it is at."""

from archspec.ops.arguments import Count, Natural, Positive
from archspec.ops.base import Argument, Call, NewOp, channels_in
from archspec.ops.initialisation import Init, VectorInit
from archspec.ops.shapes import Shape, ShapeError, divide, require_tokens, show

_POSITION_EMBEDDING = '''
class PositionEmbedding(nn.Module):
    """Adds a learned row to each token. A shorter sequence gets the first rows."""

    def __init__(self, count, features):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(count, features))

    def forward(self, x):
        return x + self.weight[: x.size(1)]
'''
_SINUSOIDAL = '''
class SinusoidalPositions(nn.Module):
    """Adds the sine and cosine of each token's position, in turns (Vaswani et al. 2017)."""

    def __init__(self, base=10000.0):
        super().__init__()
        self.base = base

    def forward(self, x):
        pairs = torch.arange(0, x.size(2), 2, device=x.device)
        places = torch.arange(x.size(1), device=x.device)
        angles = places[:, None] * self.base ** (-pairs / x.size(2))
        return x + torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1).to(x.dtype)
'''
_TIMESTEP = '''
class TimestepEmbedding(nn.Module):
    """The sines and then the cosines of one number a sample (Ho et al. 2020)."""

    def __init__(self, out, base=10000.0, shift=1):
        super().__init__()
        exponents = torch.arange(out // 2) / (out // 2 - shift)
        self.register_buffer("frequencies", base**-exponents, persistent=False)

    def forward(self, x):
        angles = x.reshape(-1, 1) * self.frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1)
'''


class PositionEmbedding(NewOp):
    """Adds a learned row to each of up to `count` tokens. Fewer get the first rows."""

    name = "position_embedding"
    family = "learned"
    synonyms = ("positional_embedding", "wpe")
    reads_first_rows = True
    saves = "nothing"
    storage = "own"

    count: Count
    init: VectorInit = Init("normal", 0.02)

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name, axes=1)
        if shape[0] > self.count:
            message = f"{shape[0]} tokens are more than these {self.count} positions"
            raise ShapeError(message, "count")
        return shape

    def parameters(self, shape: Shape) -> int:
        return self.count * shape[-1]

    def call(self, shape: Shape) -> Call:
        arguments = (
            Argument("count", self.count, positional=True),
            channels_in("features", shape[-1]),
        )
        return Call("PositionEmbedding", arguments, self.init, (_POSITION_EMBEDDING,))


class SinusoidalPositions(NewOp):
    """Adds fixed sines and cosines of each token's position, as in the first transformer."""

    name = "sinusoidal_positions"
    synonyms = ("positional_encoding", "sincos")
    saves = "nothing"
    storage = "own"

    base: Positive = 10000.0

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name, axes=1)
        divide(shape[-1], "features", 2, "halves")
        return shape

    def call(self, shape: Shape) -> Call:
        return Call("SinusoidalPositions", self.passed("base"), helpers=(_SINUSOIDAL,))


class TimestepEmbedding(NewOp):
    """Turns one number into `out` sines and cosines, as diffusion models do with their step.

    With a `shift` of 1, the last frequency is 1 / `base`.
    """

    name = "timestep_embedding"
    synonyms = ("Timesteps", "time_embedding")
    takes_integers = True

    out: Count
    base: Positive = 10000.0
    shift: Natural = 1

    def output(self, shape: Shape) -> Shape:
        if len(shape) > 1 or shape[0] != 1:
            raise ShapeError(f"`{self.name}` takes one number, not {show(shape)}")
        if divide(self.out, "features", 2, "halves") <= self.shift:
            raise ShapeError(f"`out` must be more than {2 * self.shift}", "out")
        return (self.out,)

    def call(self, shape: Shape) -> Call:
        arguments = (Argument("out", self.out, positional=True), *self.passed("base", "shift"))
        return Call("TimestepEmbedding", arguments, helpers=(_TIMESTEP,))
