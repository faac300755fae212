"""One class an op: its arguments, shape rule, cost, and the PyTorch call as data.

Defining a subclass of `Op` with a `name` is all it takes to add one.
"""

from archspec.ops import (  # noqa: F401  (importing them registers their ops)
    activation,
    attention,
    convolution,
    fixed,
    layout,
    learned,
    linear,
    normalisation,
    picking,
    pooling,
    positions,
    recurrent,
    reduction,
    regularisation,
    resizing,
    tokens,
    window_attention,
)
from archspec.ops.base import OPS, Argument, Call, Op, Reach
from archspec.ops.initialisation import Init
from archspec.ops.merges import MERGES, MergeOp
from archspec.ops.shapes import UNKNOWN, Shape, ShapeError, Tokens, TooSmall, show

__all__ = [
    "MERGES",
    "OPS",
    "UNKNOWN",
    "Argument",
    "Call",
    "Init",
    "MergeOp",
    "Op",
    "Reach",
    "Shape",
    "ShapeError",
    "Tokens",
    "TooSmall",
    "show",
]
