"""What every op says about itself."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

from archspec.ops.initialisation import Init
from archspec.ops.operands import Reads
from archspec.ops.shapes import Shape
from archspec.ops.traced import Fields, Traced
from archspec.ops.traits import Affine, Filters, Pooling
from archspec.syntax import StrictModel

OPS: dict[str, type["Op"]] = {}

Family = Literal["plain", "convolution", "linear", "attention", "pooling", "resizing", "learned"]


class Argument(NamedTuple):
    """An argument of a PyTorch constructor."""

    name: str
    value: Any
    default: Any = ...  # PyTorch's, which generated source leaves out
    field: str | None = None  # the op's argument behind it, if named otherwise; "in" for channels
    positional: bool = False


class Call(NamedTuple):
    """How to construct the module: `nn.Conv2d`, or a class that one of the `helpers` defines."""

    module: str
    arguments: tuple[Argument, ...] = ()
    init: Init | None = None
    helpers: tuple[str, ...] = ()  # source text: definitions, or import lines


class Reach(NamedTuple):
    """Along one axis: the inputs that one output sees, and the step from one output to the next."""

    extent: int
    stride: float


class Op(StrictModel):
    """Fields are the op's arguments, the first one first; the docstring is its reference entry.

    A field of a type from `operands` names another step, which `forward` gets by that keyword.

    Each method takes the shape of one input sample. `output` comes first, and raises ShapeError
    for an input that the op cannot take; the others may assume that it passed.
    """

    name: ClassVar[str]
    synonyms: ClassVar[tuple[str, ...]] = ()  # PyTorch's and Keras's words, for did-you-mean
    family: ClassVar[Family] = "plain"  # which gives its colour in a diagram
    keeps_rank: ClassVar[bool] = True
    reads_input: ClassVar[bool] = True  # its values, and not just its shape
    along_last_axis: ClassVar[bool] = False  # it has no `reach`, but mixes only that axis
    # What autograd holds on to for the backward pass.
    saves: ClassVar[Literal["input", "output", "nothing"]] = "input"
    # "own": new memory that a following op may overwrite. "view": the input's memory.
    storage: ClassVar[Literal["own", "view", "other"]] = "other"
    # Reads as the end of the layer before it: `self.relu(self.bn(self.conv(x)))`.
    trailing: ClassVar[bool] = False
    # The ATen functions that `from_torch` is asked about, besides the one with the op's name.
    functions: ClassVar[tuple[str, ...]] = ()

    # Traits. With `filters`, `pooling` and their kin below, they are all that a pass knows of an
    # op. Each default is the safe answer, so an op that declares nothing is never rewritten.
    random: ClassVar[bool] = False  # in training; in evaluation it passes its input through
    opaque: ClassVar[bool] = False  # it runs code that archspec cannot see into
    affine_in_evaluation: ClassVar[bool] = False  # then `as_affine` gives its numbers
    draws: ClassVar[bool] = False  # random numbers, in evaluation too
    takes_integers: ClassVar[bool] = False
    reads_first_rows: ClassVar[bool] = False  # of its `weight`: one for each token
    pools_whole_map: ClassVar[bool] = False  # to a size of its own, as a classifier's head does
    defaults_to_features: ClassVar[bool] = False  # on tokens, its `axis` is -1 unless it is given
    # The constructor's arguments that have no effect on its output in evaluation.
    tuning: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            OPS[cls.name] = cls

    def output(self, shape: Shape) -> Shape:
        return shape

    def call(self, shape: Shape) -> Call:
        raise NotImplementedError

    def parameters(self, shape: Shape) -> int:
        return 0

    def macs(self, shape: Shape) -> int:
        return 0

    def reach(self, shape: Shape) -> tuple[Reach, ...] | None:
        """One for each axis after the channels; None if it mixes them all, and () if unknown."""
        return (Reach(1, 1),) * (len(shape) - 1)

    def downsampling(self, shape: Shape) -> float:
        """How many positions of the input it moves for one of the output."""
        return max((axis.stride for axis in self.reach(shape) or ()), default=1)

    def reorders(self, shape: Shape) -> Shape | None:
        """If it only reorders the axes: the one of the input that each of the output is."""
        return None

    def scratch(self, shape: Shape, itemsize: int) -> int:
        """Bytes a sample that autograd holds besides the input or output."""
        return 0

    def filters(self, shape: Shape) -> Filters | None:
        """Return its filters, if it is a convolution."""
        return None

    def pooling(self, shape: Shape) -> Pooling | None:
        """Return its windows, if it is a pool that has several."""
        return None

    def softmax_axis(self, shape: Shape) -> int | None:
        """Return the axis along which it applies a softmax, if that is all that it does."""
        return None

    def averages_positions(self, shape: Shape) -> bool:
        """Whether each channel of its output is one mean over positions of that channel."""
        return False

    def absorbing_affine(self, shape: Shape) -> "Op | None":
        """Return this op with a bias, if row n of its `weight` scales its output channel n."""
        return None

    def as_affine(self, state: Mapping[str, Any], prefix: str) -> Affine:
        """Return what it does in evaluation, from its tensors under `prefix` in a state_dict."""
        raise NotImplementedError

    def index_limit(self) -> int | None:
        """Return how many entries it has, if it looks them up by its input."""
        return None

    def matrix(self, shape: Shape) -> Shape | None:
        """Return the rows and columns of its `weight`, if another op may be tied to that."""
        return None

    @classmethod
    @cache
    def operands(cls) -> dict[str, Reads]:
        """The arguments that name other steps."""
        fields = cls.model_fields.items()
        return {name: mark for name, f in fields for mark in f.metadata if isinstance(mark, Reads)}

    def holds_positions(self) -> bool:
        """Whether its `weight` has an entry for each position of its input, whatever the size."""
        return False

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        """The arguments with which this op does what `call` does, if there are any."""
        return {name: call.arguments[name] for name in cls.model_fields if name in call.arguments}

    @classmethod
    def from_run(cls, run: list["Op"], shape: Shape) -> Fields | None:
        """The arguments with which this op does what several do in a row, if there are any."""
        return None

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        """For arguments that can be written in several ways: all of them, the best first."""
        return {}

    def passed(self, *fields: str) -> tuple[Argument, ...]:
        """Fields that PyTorch takes under the same name and with the same default."""
        defaults = type(self).model_fields
        return tuple(
            Argument(f, getattr(self, f), ... if defaults[f].is_required() else defaults[f].default)
            for f in fields
        )


class NewOp(Op):
    """An op that release 0.1.0 lacked. A plugin from then may have its name, and keeps it."""

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        return None


def channels_in(name: str, count: int) -> Argument:
    return Argument(name, count, field="in", positional=True)


def small_module(name: str, result: str, **values: object) -> Call:
    """A call of a small class that stores `values` and returns `result`."""
    stored = "".join(f"        self.{key} = {key}\n" for key in values)
    shown = ", ".join(f"{key}={{self.{key}}}" for key in values)
    source = (
        f"class {name}(nn.Module):\n"
        f"    def __init__(self, {', '.join(values)}):\n        super().__init__()\n{stored}\n"
        f'    def extra_repr(self):\n        return f"{shown}"\n\n'
        f"    def forward(self, x):\n        return {result}\n"
    )
    return Call(name, tuple(Argument(*item) for item in values.items()), helpers=(source,))
