"""Ops that rearrange values. Axes count from 0, the channels; the batch has none."""

from math import prod
from typing import Annotated, Any

from archspec.diagnostics import quote
from archspec.ops.arguments import Count, Integer, Sizes
from archspec.ops.base import Argument, Call, Op, small_module
from archspec.ops.shapes import (
    Shape,
    ShapeError,
    axis_of,
    channels_first,
    divide,
    show,
    torch_dim,
    with_size,
)
from archspec.ops.traced import Fields, Traced

RESHAPES = (
    "view",
    "view_as",
    "reshape",
    "reshape_as",
    "flatten",
    "unflatten",
    "squeeze",
    "unsqueeze",
)


class View(Op):
    saves = "nothing"
    storage = "view"


class Rearranging(View):
    keeps_rank = False

    def reach(self, shape: Shape) -> None:
        return None


class Identity(View):
    """Passes its input through."""

    name = "identity"
    synonyms = ("none", "skip", "noop")
    functions = (*RESHAPES, "alias", "clone", "contiguous", "to", "type_as", "slice", "pad")

    def call(self, shape: Shape) -> Call:
        return Call("nn.Identity")

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        return {} if call.input == call.output and not any(call.arguments.get("pad", ())) else None


class Flatten(Rearranging):
    """Joins `axis` and all after it into one. By default the output is a vector."""

    name = "flatten"
    functions = RESHAPES

    axis: Integer = 0

    def output(self, shape: Shape) -> Shape:
        first = axis_of(shape, self.axis)
        return (*shape[:first], prod(shape[first:]))

    def call(self, shape: Shape) -> Call:
        return Call("nn.Flatten", (Argument("start_dim", axis_of(shape, self.axis) + 1, 1),))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        axis = len(call.output) - 1
        joins = axis < len(call.input) - 1 and call.output[:axis] == call.input[:axis]
        return {"axis": axis} if joins else None


class Reshape(Rearranging):
    """Gives each sample another shape. One size may be -1, for the rest."""

    name = "reshape"
    synonyms = ("view", "Unflatten")
    functions = RESHAPES

    shape: Annotated[Shape, Sizes(-1, one=False)]

    def output(self, shape: Shape) -> Shape:
        if 0 in self.shape or self.shape.count(-1) > 1:
            raise ShapeError("`shape` takes sizes from 1, and at most one -1", "shape")
        count, fixed = prod(shape), abs(prod(self.shape))
        left_over = count % fixed if -1 in self.shape else count - fixed
        if left_over:
            message = f"the {count} values of {show(shape)} do not make {quote(self.shape)}"
            raise ShapeError(message, "shape")
        return tuple(count // fixed if size == -1 else size for size in self.shape)

    def call(self, shape: Shape) -> Call:
        return small_module("Reshape", "x.reshape(x.size(0), *self.shape)", shape=self.shape)

    @classmethod
    def from_torch(cls, call: Traced) -> Fields:
        return {"shape": call.output}

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        sizes = self.output(shape)
        largest_first = sorted(range(len(sizes)), key=lambda axis: -sizes[axis])
        return {"shape": (*(with_size(sizes, axis, -1) for axis in largest_first), sizes)}


class Permute(Rearranging):
    """Reorders the axes: `[1, 2, 0]` puts an image's channels last."""

    name = "permute"
    synonyms = ("transpose",)
    functions = ("transpose", "swapaxes", "movedim")
    keeps_rank = True

    axes: Annotated[Shape, Sizes(0, one=False)]

    def output(self, shape: Shape) -> Shape:
        if sorted(self.axes) != list(range(len(shape))):
            message = f"`axes` must list each of 0 to {len(shape) - 1} once, for {show(shape)}"
            raise ShapeError(message, "axes", "axes count from 0, the channels; the batch has none")
        return tuple(shape[axis] for axis in self.axes)

    def reorders(self, shape: Shape) -> Shape:
        return self.axes

    def call(self, shape: Shape) -> Call:
        return small_module("Permute", "x.permute(self.dims)", dims=(0, *map(torch_dim, self.axes)))

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        rank = len(call.input)
        if call.function == "permute":
            return {"axes": [call.axis(dim) % rank for dim in call.arguments["dims"][1:]]}
        if not all(isinstance(dim, int) for dim in call.arguments.values()):
            return None
        a, b = (call.axis(dim) % rank for dim in call.arguments.values())
        axes = list(range(rank))
        if call.function == "movedim":
            axes.insert(b, axes.pop(a))
        else:
            axes[a], axes[b] = b, a
        return {"axes": axes}


class ChannelShuffle(Op):
    """Interleaves `groups` groups of channels."""

    name = "channel_shuffle"
    synonyms = ("shuffle",)
    saves = "nothing"

    groups: Count

    def output(self, shape: Shape) -> Shape:
        divide(channels_first(shape, self.name)[0], "channels", self.groups, "groups")
        return shape

    def call(self, shape: Shape) -> Call:
        # nn.ChannelShuffle has no ONNX form.
        result = "x.unflatten(1, (self.groups, -1)).transpose(1, 2).flatten(1, 2)"
        return small_module("ChannelShuffle", result, groups=self.groups)

    @classmethod
    def from_run(cls, run: list[Op], shape: Shape) -> Fields | None:
        match run:
            case [Reshape(shape=(groups, _, *rest)), Permute(axes=axes), Reshape(shape=back)]:
                swaps = axes == (1, 0, *range(2, len(axes)))
                if swaps and back == shape and prod(rest) == prod(shape[1:]):
                    return {"groups": groups}
        return None
