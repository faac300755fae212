"""What an op can declare about its arithmetic, so that a pass need not know which op it is."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from archspec.ops.window import Window


class Filters(NamedTuple):
    """The op slides filters, kept as `weight` with the shape [out, in / groups, *kernel]."""

    window: "Window"
    groups: int
    bias: bool
    as_stored: bool  # it applies that tensor itself, and not one derived from it


class Pooling(NamedTuple):
    """The op reduces windows of each channel to one value."""

    reduction: Literal["max", "mean"]
    window: "Window | None"  # None if the windows adapt to the size of the output
    overhangs: bool = False  # a last window may reach past the padding
    counts_padding: bool = False  # in the divisor of a mean


class Affine(NamedTuple):
    """`scale * x + shift`, with a tensor of one value a channel for each."""

    scale: Any
    shift: Any
