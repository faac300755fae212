"""Merges: ops whose inputs are branches. Defining a subclass with a `name` adds one."""

from math import prod
from typing import Any, ClassVar

from archspec.ops.arguments import Integer
from archspec.ops.shapes import UNKNOWN, Shape, ShapeError, Tokens, axis_of, show, torch_dim
from archspec.syntax import StrictModel

MERGES: dict[str, type["MergeOp"]] = {}


class Unequal(Exception):
    """The branches differ on these `axes`, or in rank if there are none."""

    def __init__(self, axes: list[int], output: Shape) -> None:
        self.axes, self.output = axes, output  # the output, as far as it is known


class MergeOp(StrictModel):
    """Fields are its arguments besides `branches`, and the docstring is its reference entry."""

    name: ClassVar[str]
    rule: ClassVar[str]  # what to tell someone whose branches do not fit
    operator: ClassVar[str] = ""  # the Python operator between the branches, if there is one
    takes_two: ClassVar[bool] = False  # it needs exactly two branches
    saves_inputs: ClassVar[bool] = False  # autograd keeps its inputs for the backward pass
    moves_values: ClassVar[bool] = False  # it only copies values, so it takes integers too
    defaults_to_features: ClassVar[bool] = False  # as for an `Op`

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        MERGES[cls.name] = cls

    def output(self, shapes: list[Shape]) -> Shape:
        raise NotImplementedError

    def macs(self, shapes: list[Shape]) -> int:
        return 0

    def source(self, terms: list[str]) -> str:
        """The Python expression that merges these."""
        return f" {self.operator} ".join(terms)


class Concat(MergeOp):
    """Joins its branches on the channels or features, or on `axis`. Other axes must be equal."""

    name = "concat"
    rule = "`concat` joins on one axis, and every other must be equal"
    moves_values = True
    defaults_to_features = True

    axis: Integer = 0

    def output(self, shapes: list[Shape]) -> Shape:
        return _common(shapes, joined=self.axis)

    def source(self, terms: list[str]) -> str:
        return f"torch.cat([{', '.join(terms)}], dim={torch_dim(self.axis)})"


class Add(MergeOp):
    """The sum of its branches. Shapes must be equal, unless axes of size 1 are to `broadcast`."""

    name = "add"
    rule = "a sum needs equal shapes: nothing is broadcast"
    operator = "+"

    broadcast: bool = False

    def output(self, shapes: list[Shape]) -> Shape:
        return _common(shapes, broadcast=self.broadcast)


class Subtract(MergeOp):
    """The first of two branches less the second. Shapes are as for `add`."""

    name = "subtract"
    rule = "a difference needs equal shapes, unless it says `broadcast: true`"
    operator = "-"
    takes_two = True

    broadcast: bool = False

    def output(self, shapes: list[Shape]) -> Shape:
        return _common(shapes, broadcast=self.broadcast)


class Multiply(MergeOp):
    """The product of its branches. Axes of size 1 broadcast, for gates."""

    name = "multiply"
    rule = "only axes of size 1 broadcast; for a gate, pool with `keepdim: true`"
    operator = "*"
    saves_inputs = True

    def output(self, shapes: list[Shape]) -> Shape:
        return _common(shapes, broadcast=True)


class MatMul(MergeOp):
    """The matrix product of two branches, on their last two axes. It can `transpose` the second."""

    name = "matmul"
    rule = "n×k times k×m gives n×m; with `transpose: true`, the second is m×k"
    takes_two = True
    saves_inputs = True

    transpose: bool = False

    def output(self, shapes: list[Shape]) -> Shape:
        left, right = shapes
        if min(len(left), len(right)) < 2:
            raise ShapeError(f"`matmul` needs two matrices, not {show(left)} and {show(right)}")
        inner, columns = reversed(right[-2:]) if self.transpose else right[-2:]
        if len(left) != len(right) or left[:-2] != right[:-2] or left[-1] != inner:
            raise Unequal([], ())
        return type(left)((*left[:-1], columns))

    def macs(self, shapes: list[Shape]) -> int:
        return prod(self.output(shapes)) * shapes[0][-1]

    def source(self, terms: list[str]) -> str:
        return f"{terms[0]} @ {terms[1]}{'.transpose(-2, -1)' if self.transpose else ''}"


def _common(shapes: list[Shape], joined: int | None = None, broadcast: bool = False) -> Shape:
    """The shape that all have, with the sum of their sizes on the `joined` axis."""
    if len({len(shape) for shape in shapes}) > 1:
        raise Unequal([], ())
    joined = None if joined is None else axis_of(shapes[0], joined)
    output, unequal = [], []
    for axis, sizes in enumerate(zip(*shapes, strict=True)):
        known = {size for size in sizes if size is not UNKNOWN}
        if broadcast and len(known) > 1:
            known.discard(1)
        if axis == joined:
            output.append(sum(sizes))
            continue
        if len(known) > 1:
            unequal.append(axis)
        is_certain = len(known) == 1 and all(size is not UNKNOWN for size in sizes)
        output.append(known.pop() if is_certain else UNKNOWN)
    kind = Tokens if any(isinstance(shape, Tokens) for shape in shapes) else tuple
    if unequal:
        raise Unequal(unequal, kind(output))
    return kind(output)
