"""Recurrent layers, with the keys of PyTorch's own."""

from typing import ClassVar

from archspec.ops.arguments import Count, Fraction
from archspec.ops.base import Argument, Call, NewOp, channels_in
from archspec.ops.shapes import Shape, ShapeError, Tokens, require_tokens

_RECURRENT = '''
class {base}(nn.{base}):
    """Gives its output at each token or, with `last`, each direction's final one."""

    def __init__(self, *args, last=False, **kwargs):
        super().__init__(*args, batch_first=True, **kwargs)
        self.last = last

    def forward(self, x):
        x = super().forward(x)[0]
        if not self.last:
            return x
        size = self.hidden_size
        return torch.cat([x[:, -1, :size], x[:, 0, size:]], dim=1)
'''


class Recurrent(NewOp):
    family = "attention"
    keeps_rank = False
    tuning = ("dropout",)
    gates: ClassVar[int]

    hidden: Count
    depth: Count = 1
    bidirectional: bool = False
    last: bool = False
    bias: bool = True
    dropout: Fraction = 0.0

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def output(self, shape: Shape) -> Shape:
        require_tokens(shape, self.name, axes=1)
        if self.dropout and self.depth == 1:
            raise ShapeError("`dropout` acts between layers, so it needs a `depth` of 2", "dropout")
        features = self.directions * self.hidden
        return (features,) if self.last else Tokens((shape[0], features))

    def weights(self, shape: Shape) -> int:
        inputs = shape[-1] + (self.depth - 1) * self.directions * self.hidden
        return self.directions * self.gates * self.hidden * (inputs + self.depth * self.hidden)

    def parameters(self, shape: Shape) -> int:
        biases = 2 * self.depth * self.directions * self.gates * self.hidden
        return self.weights(shape) + (biases if self.bias else 0)

    def macs(self, shape: Shape) -> int:
        return shape[0] * self.weights(shape)

    def reach(self, shape: Shape) -> None:
        return None

    def scratch(self, shape: Shape, itemsize: int) -> int:
        states = self.depth * self.directions * (self.gates + 2)  # the gates, cell and output
        return shape[0] * states * self.hidden * itemsize

    def call(self, shape: Shape) -> Call:
        arguments = (
            channels_in("input_size", shape[-1]),
            Argument("hidden_size", self.hidden, field="hidden", positional=True),
            Argument("num_layers", self.depth, 1, "depth"),
            *self.passed("bias", "dropout", "bidirectional", "last"),
        )
        base = self.name.upper()
        return Call(base, arguments, helpers=(_RECURRENT.format(base=base),))


class LSTM(Recurrent):
    """`depth` layers of long short-term memory on tokens.

    It gives `hidden` features for each direction at each token or, with `last`, a vector of each
    direction's final ones.
    """

    name, gates = "lstm", 4


class GRU(Recurrent):
    """Gated recurrent units on tokens, with the arguments of `lstm`."""

    name, gates = "gru", 3
