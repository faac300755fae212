"""Attention within windows of a grid of tokens."""

from math import prod

from archspec.ops.arguments import Count, Fraction, Natural
from archspec.ops.base import Call, NewOp, channels_in
from archspec.ops.shapes import Shape, ShapeError, ceil_div, divide, require_tokens
from archspec.ops.traced import Fields, Traced

_WINDOW_ATTENTION = '''
class WindowAttention(nn.Module):
    """Attention within windows of (batch, height, width, features), as in Swin."""

    def __init__(self, features, heads, window=7, shift=0, dropout=0.0):
        super().__init__()
        self.heads, self.window = heads, window
        self.shift, self.dropout = shift, dropout
        self.qkv = nn.Linear(features, 3 * features)
        self.proj = nn.Linear(features, features)
        for linear in (self.qkv, self.proj):
            nn.init.trunc_normal_(linear.weight, std=0.02)
            nn.init.zeros_(linear.bias)

        # A learned bias for each offset between two tokens of a window.
        span = 2 * window - 1
        table = nn.init.trunc_normal_(torch.empty(span**2, heads), std=0.02)
        self.relative_position_bias_table = nn.Parameter(table)
        places = (span * torch.arange(window)[:, None] + torch.arange(window)).flatten()
        offsets = places[:, None] - places + span**2 // 2
        self.register_buffer("relative_position_index", offsets.flatten())

    def extra_repr(self):
        return f"heads={self.heads}, window={self.window}, shift={self.shift}"

    def partition(self, x):
        """From a grid to (batch, windows, tokens, features)."""
        x = x.unflatten(2, (-1, self.window)).unflatten(1, (-1, self.window))
        return x.transpose(2, 3).flatten(3, 4).flatten(1, 2)

    def forward(self, x):
        height, width = x.size(1), x.size(2)
        padding = (0, 0, 0, -width % self.window, 0, -height % self.window)
        x = nn.functional.pad(x, padding)
        rows, columns = x.size(1), x.size(2)
        down, right = (self.shift if n > self.window else 0 for n in (rows, columns))
        x = self.partition(x.roll((-down, -right), (1, 2)))

        # Tokens that the shift wrapped around are no neighbours of the others.
        low = torch.arange(rows, device=x.device)[:, None] >= rows - down
        far = torch.arange(columns, device=x.device) >= columns - right
        regions = self.partition((2 * low.long() + far.long())[None, :, :, None])
        apart = (regions != regions.transpose(2, 3))[:, :, None]
        bias = self.relative_position_bias_table[self.relative_position_index]
        bias = bias.T.unflatten(1, (self.window**2, -1)) - 100.0 * apart

        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        scores = qkv[0] * qkv.size(-1) ** -0.5 @ qkv[1].transpose(-2, -1) + bias
        weights = nn.functional.dropout(scores.softmax(-1), self.dropout, self.training)
        x = self.proj((weights @ qkv[2]).transpose(2, 3).flatten(3))

        x = x.unflatten(2, (self.window, -1)).unflatten(1, (rows // self.window, -1))
        x = x.transpose(2, 3).flatten(3, 4).flatten(1, 2).roll((down, right), (1, 2))
        return x[:, :height, :width]
'''


class WindowAttention(NewOp):
    """Swin's attention within square windows of a grid of tokens, with a relative position bias.

    The windows start `shift` tokens in. A grid that they do not divide is padded.
    """

    name = "window_attention"
    family = "attention"
    synonyms = ("ShiftedWindowAttention", "swin_attention")
    tuning = ("dropout",)

    heads: Count
    window: Count = 7
    shift: Natural = 0
    dropout: Fraction = 0.0

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name, axes=2)
        divide(shape[-1], "features", self.heads, "heads")
        if self.shift >= self.window:
            raise ShapeError(f"a `shift` must be less than the window of {self.window}", "shift")
        return shape

    def padded_tokens(self, shape: Shape) -> int:
        return prod(ceil_div(side, self.window) * self.window for side in shape[:2])

    def parameters(self, shape: Shape) -> int:
        projections = 4 * shape[-1] * (shape[-1] + 1)  # query, key, value and output, with biases
        position_biases = (2 * self.window - 1) ** 2 * self.heads
        return projections + position_biases

    def macs(self, shape: Shape) -> int:
        return self.padded_tokens(shape) * shape[-1] * (4 * shape[-1] + 2 * self.window**2)

    def reach(self, shape: Shape) -> tuple[()]:
        return ()

    def scratch(self, shape: Shape, itemsize: int) -> int:
        return self.padded_tokens(shape) * (4 * shape[-1] + self.heads * self.window**2) * itemsize

    def call(self, shape: Shape) -> Call:
        passed = self.passed("heads", "window", "shift", "dropout")
        arguments = (channels_in("features", shape[-1]), *passed)
        return Call("WindowAttention", arguments, helpers=(_WINDOW_ATTENTION,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {name: call.arguments[name] for name in cls.model_fields}
