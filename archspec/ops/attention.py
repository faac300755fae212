"""Multi-head self-attention."""

from math import prod

from archspec.ops.arguments import Count, Fraction
from archspec.ops.base import Call, Op, channels_in
from archspec.ops.shapes import Shape, ShapeError, divide, show
from archspec.ops.traced import Fields, Traced

_SELF_ATTENTION = '''
class SelfAttention(nn.Module):
    """Multi-head attention over (batch, tokens, features)."""

    def __init__(self, features, heads, dropout=0.0, bias=True, causal=False):
        super().__init__()
        self.heads, self.dropout, self.causal = heads, dropout, causal
        self.qkv = nn.Linear(features, 3 * features, bias=bias)
        self.proj = nn.Linear(features, features, bias=bias)
        nn.init.xavier_uniform_(self.qkv.weight)
        if bias:
            nn.init.zeros_(self.qkv.bias)
            nn.init.zeros_(self.proj.bias)

    def extra_repr(self):
        return f"heads={self.heads}, dropout={self.dropout}, causal={self.causal}"

    def forward(self, x):
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        dropout = self.dropout if self.training else 0.0
        x = nn.functional.scaled_dot_product_attention(
            qkv[0], qkv[1], qkv[2], dropout_p=dropout, is_causal=self.causal
        )
        return self.proj(x.transpose(1, 2).flatten(2))
'''


class Attention(Op):
    """Multi-head self-attention on `[tokens, features]`, with its input and output projections."""

    name = "attention"
    synonyms = ("MultiheadAttention", "self_attention", "mha")
    tuning = ("dropout",)

    heads: Count
    dropout: Fraction = 0.0
    bias: bool = True
    causal: bool = False

    def output(self, shape: Shape) -> Shape:
        if len(shape) != 2:
            raise ShapeError(
                f"`attention` needs [tokens, features], but its input is {show(shape)}",
                help="`flatten: 1` and then `permute: [1, 0]` turn a feature map into tokens",
            )
        divide(shape[1], "features", self.heads, "heads")
        return shape

    def parameters(self, shape: Shape) -> int:
        return 4 * shape[1] * (shape[1] + self.bias)

    def macs(self, shape: Shape) -> int:
        tokens, features = shape
        return 4 * tokens * features**2 + 2 * tokens**2 * features

    def reach(self, shape: Shape) -> None:
        return None

    def scratch(self, shape: Shape, itemsize: int) -> int:
        return 4 * prod(shape) * itemsize  # queries, keys, values and their mixture

    def call(self, shape: Shape) -> Call:
        passed = self.passed("heads", "dropout", "bias", "causal")
        arguments = (channels_in("features", shape[1]), *passed)
        return Call("SelfAttention", arguments, helpers=(_SELF_ATTENTION,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        bias = call.arguments["qkv.bias"] is not None
        if bias != (call.arguments["proj.bias"] is not None):
            raise ShapeError("only one of its two projections has a bias")
        return (super().from_torch(call) or {}) | {"bias": bias}
