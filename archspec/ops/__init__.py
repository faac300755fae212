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
    reduction,
    regularisation,
    resizing,
)
from archspec.ops.base import OPS, Argument, Call, Op, Reach
from archspec.ops.initialisation import Init
from archspec.ops.shapes import UNKNOWN, Shape, ShapeError, TooSmall, show

__all__ = [
    "OPS",
    "UNKNOWN",
    "Argument",
    "Call",
    "Init",
    "Op",
    "Reach",
    "Shape",
    "ShapeError",
    "TooSmall",
    "show",
]
