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
    default: Any = ...  # PyTorch's default; generated source leaves out a value that equals it
    field: str | None = None  # the op's argument behind it, if named otherwise; "in" for channels
    positional: bool = False


class Call(NamedTuple):
    """How to construct the module: `nn.Conv2d`, or a class that one of the `helpers` defines."""

    module: str
    arguments: tuple[Argument, ...] = ()
    init: Init | None = None
    helpers: tuple[str, ...] = ()  # source text: definitions, or import lines


class Reach(NamedTuple):
    """The receptive field along one axis: its size, and its step from one output to the next."""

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
    family: ClassVar[Family] = "plain"  # decides its colour in a diagram
    keeps_rank: ClassVar[bool] = True
    reads_input: ClassVar[bool] = True  # False if it needs only the shape of its input
    along_last_axis: ClassVar[bool] = False  # it mixes only the last axis, though `reach` is None
    # What autograd holds on to for the backward pass.
    saves: ClassVar[Literal["input", "output", "nothing"]] = "input"
    # "own": new memory that a following op may overwrite. "view": the input's memory.
    storage: ClassVar[Literal["own", "view", "other"]] = "other"
    # Generated source wraps it around the layer before it: `self.relu(self.bn(self.conv(x)))`.
    trailing: ClassVar[bool] = False
    # The ATen functions that `from_torch` is asked about, besides the one with the op's name.
    functions: ClassVar[tuple[str, ...]] = ()

    # Traits. These and the methods from `filters` on are all that a pass knows of an op. Each
    # default is the safe answer, so an op that declares nothing is never rewritten.
    random: ClassVar[bool] = False  # it is random in training, and the identity in evaluation
    opaque: ClassVar[bool] = False  # it runs code that archspec cannot see into
    affine_in_evaluation: ClassVar[bool] = False  # if so, `as_affine` gives the scale and shift
    draws: ClassVar[bool] = False  # it draws random numbers in evaluation too
    takes_integers: ClassVar[bool] = False
    reads_first_rows: ClassVar[bool] = False  # for n tokens, it reads the first n rows of `weight`
    pools_whole_map: ClassVar[bool] = False  # it pools any input to a fixed size, as a head does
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
        """Return the receptive field along each axis after the channels.

        None means that an output sees every position, and () that the field is unknown.
        """
        return (Reach(1, 1),) * (len(shape) - 1)

    def downsampling(self, shape: Shape) -> float:
        """Return the op's largest stride along any axis."""
        return max((axis.stride for axis in self.reach(shape) or ()), default=1)

    def reorders(self, shape: Shape) -> Shape | None:
        """Return the permutation that this op applies to the axes, or None."""
        return None

    def scratch(self, shape: Shape, itemsize: int) -> int:
        """Return the bytes that autograd keeps for one sample, besides the input or output."""
        return 0

    def filters(self, shape: Shape) -> Filters | None:
        """Return its filters, if it is a convolution."""
        return None

    def pooling(self, shape: Shape) -> Pooling | None:
        """Return how it pools, if it is a sliding or an adaptive pool."""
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
        """Return the size of its table, if its input is indices into one."""
        return None

    def matrix(self, shape: Shape) -> Shape | None:
        """Return the rows and columns of its `weight`, if another op may be tied to that."""
        return None

    @classmethod
    @cache
    def operands(cls) -> dict[str, Reads]:
        """The arguments that name other steps."""
        return {
            name: mark
            for name, field in cls.model_fields.items()
            for mark in field.metadata
            if isinstance(mark, Reads)
        }

    def holds_positions(self) -> bool:
        """Whether its `weight` has an entry for each position of its input, whatever the size."""
        return False

    @classmethod
    def from_torch(cls, call: Traced) -> Fields | None:
        """Return the arguments that make this op equal to `call`, or None if none do."""
        return {name: call.arguments[name] for name in cls.model_fields if name in call.arguments}

    @classmethod
    def from_run(cls, run: list["Op"], shape: Shape) -> Fields | None:
        """Return the arguments that make this op equal to the ops of `run` in a row, or None."""
        return None

    def spellings(self, shape: Shape) -> dict[str, tuple[Any, ...]]:
        """Return the equivalent values of each argument that has several, the preferred first."""
        return {}

    def passed(self, *fields: str) -> tuple[Argument, ...]:
        """Return these fields as arguments. PyTorch must have the same names and defaults."""
        arguments = []
        for name in fields:
            field = type(self).model_fields[name]
            default = ... if field.is_required() else field.default
            arguments.append(Argument(name, getattr(self, name), default))
        return tuple(arguments)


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
        f"    def __init__(self, {', '.join(values)}):\n"
        "        super().__init__()\n"
        f"{stored}\n"
        "    def extra_repr(self):\n"
        f'        return f"{shown}"\n\n'
        "    def forward(self, x):\n"
        f"        return {result}\n"
    )
    return Call(name, tuple(Argument(*item) for item in values.items()), helpers=(source,))
