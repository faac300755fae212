"""Multi-head attention."""

from archspec.ops.arguments import Count, Fraction, Positive
from archspec.ops.base import Argument, Call, Op, channels_in
from archspec.ops.operands import OptionalResult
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


_ATTENTION = '''
class Attention(nn.Module):
    """Multi-head attention over (batch, tokens, features), to itself or to a context."""

    def __init__(
        self, features, heads, context=None, dropout=0.0, bias=True, causal=False, rotary=None
    ):
        super().__init__()
        self.heads, self.dropout, self.causal, self.rotary = heads, dropout, causal, rotary
        if context is None:
            self.qkv = nn.Linear(features, 3 * features, bias=bias)
        else:
            self.q = nn.Linear(features, features, bias=bias)
            self.kv = nn.Linear(context, 2 * features, bias=bias)
        for linear in self.children():
            nn.init.xavier_uniform_(linear.weight)
        self.proj = nn.Linear(features, features, bias=bias)
        for linear in self.children() if bias else ():
            nn.init.zeros_(linear.bias)

    def rotate(self, x):
        """Turns feature i with feature i + half by the token's position (Su et al. 2021)."""
        first, second = x.chunk(2, dim=-1)
        pairs = torch.arange(first.size(-1), device=x.device)
        places = torch.arange(x.size(2), device=x.device)
        angles = places[:, None] * self.rotary ** (-pairs / first.size(-1))
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)

    def forward(self, x, context=None, mask=None):
        if context is None:
            parts = self.qkv(x).chunk(3, dim=-1)
        else:
            parts = self.q(x), *self.kv(context).chunk(2, dim=-1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if self.rotary is not None:
            q, k = self.rotate(q), self.rotate(k)
        causal = self.causal
        if mask is not None:
            mask = (mask != 0).reshape(mask.size(0), 1, -1, k.size(2))
            mask = mask.expand(-1, -1, q.size(2), -1)
            mask, causal = mask.tril() if causal else mask, False
        dropout = self.dropout if self.training else 0.0
        x = nn.functional.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
        if mask is not None:  # runtimes disagree about a query that may see no key
            x = x.masked_fill(~mask.any(-1, keepdim=True), 0.0)
        return self.proj(x.transpose(1, 2).flatten(2))
'''


class Attention(Op):
    """Multi-head attention on `[tokens, features]`, with its input and output projections.

    Keys and values come from the step that `context` names, if any. `mask` names one that is 0 for
    each key to pass over, or for each query and key; a query without any key gets zeros.
    `rotary` is the base of rotary positions.
    """

    name = "attention"
    family = "attention"
    synonyms = ("MultiheadAttention", "self_attention", "mha")
    tuning = ("dropout",)

    heads: Count
    dropout: Fraction = 0.0
    bias: bool = True
    causal: bool = False
    context: OptionalResult = None
    mask: OptionalResult = None
    rotary: Positive | None = None

    def output(self, shape: Shape) -> Shape:
        if len(shape) != 2:
            raise ShapeError(
                f"`attention` needs [tokens, features], but its input is {show(shape)}",
                help="`tokens` turns a feature map into them",
            )
        per_head = divide(shape[1], "features", self.heads, "heads")
        if self.rotary:
            divide(per_head, "features of a head", 2, "halves")
        if len(keys := self.source(shape)) != 2:
            raise ShapeError(f"a context is [tokens, features], not {show(keys)}", "context")
        if self.mask and self.mask.shape not in (keys[:1], (shape[0], keys[0])):
            fitting = f"{keys[0]} or {show((shape[0], keys[0]))}"
            raise ShapeError(f"a mask is {fitting} here, not {show(self.mask.shape)}", "mask")
        return shape

    def source(self, shape: Shape) -> Shape:
        """Return the shape of the tokens that the keys and values are made from."""
        return self.context.shape if self.context else shape

    def parameters(self, shape: Shape) -> int:
        features = shape[1]
        query_and_output = 2 * features * features
        key_and_value = 2 * features * self.source(shape)[1]
        biases = 4 * features if self.bias else 0
        return query_and_output + key_and_value + biases

    def macs(self, shape: Shape) -> int:
        queries, features = shape
        keys, source_features = self.source(shape)
        projections = 2 * features * (queries * features + keys * source_features)
        scores_and_mixing = 2 * queries * keys * features
        return projections + scores_and_mixing

    def reach(self, shape: Shape) -> None:
        return None

    def scratch(self, shape: Shape, itemsize: int) -> int:
        tokens = shape[0] + self.source(shape)[0]
        return 2 * tokens * shape[1] * itemsize  # queries and their mixture, keys and values

    def call(self, shape: Shape) -> Call:
        passed = self.passed("heads", "dropout", "bias", "causal")
        arguments = (channels_in("features", shape[1]), *passed)
        if not (self.context or self.mask or self.rotary):
            return Call("SelfAttention", arguments, helpers=(_SELF_ATTENTION,))
        context = Argument("context", self.context.shape[1] if self.context else None, default=None)
        rotary = self.passed("rotary")
        return Call("Attention", (*arguments, context, *rotary), helpers=(_ATTENTION,))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        bias = call.arguments["qkv.bias"] is not None
        if bias != (call.arguments["proj.bias"] is not None):
            raise ShapeError("only one of its two projections has a bias")
        return (super().from_torch(call) or {}) | {"bias": bias}
