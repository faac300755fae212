"""Progressive resizing: early steps train on smaller images, which cost less."""

import math
from typing import NamedTuple

from archspec.diagnostics import ArchspecError, SpecError
from archspec.network import Network, check
from archspec.ops import Shape, show

_PHASE_ENDS = (0.3, 0.7)  # as shares of the run; the rest is at full size
_SIDE_MULTIPLE = 4
_SMALLEST_SIDE = 16


class Phase(NamedTuple):
    end: int  # the first step after it
    size: Shape  # height and width


def phases(network: Network, grow_from: float, steps: int) -> list[Phase]:
    """The parts of a run of `steps` that are at less than the full size."""
    found = []
    for end, size in zip(_PHASE_ENDS, _sizes(network, grow_from), strict=True):
        if size != network.input[1:]:
            found.append(Phase(round(end * steps), size))
    return found


def require_growable(network: Network, grow_from: float) -> None:
    """Refuse a network that cannot run the smaller images with the weights that it has."""
    if grow_from == 1:
        return
    if len(network.input) != 3:
        raise ArchspecError("`grow_from` needs images, and this input is none")
    for size in _sizes(network, grow_from):
        if _at_size(network, size) is None:
            raise ArchspecError(
                f"`grow_from` needs images of {show(size)}, and {network.name} does not take "
                "them with the same layers",
                help="`grow_from: 1` trains at the full size throughout",
            )


def gains_from_growing(network: Network, grow_from: float) -> bool:
    """Whether it takes the smaller images, and none of its maps shrinks to a single position."""
    if len(network.input) != 3 or any(layer.op.opaque for layer in network.layers):
        return False
    for size in _sizes(network, grow_from):
        smaller = _at_size(network, size)
        if smaller is None or min(size) < _SMALLEST_SIDE:
            return False
        for full, small in zip(network.layers, smaller.layers, strict=True):
            if full.op.filters(full.input) and min(small.output[1:]) == 1 < min(full.output[1:]):
                return False
    return True


def _sizes(network: Network, grow_from: float) -> list[Shape]:
    """The size of each phase: the first is `grow_from` of the input, and the next half way up."""
    shares = (grow_from, (grow_from + 1) / 2)
    return [tuple(_shrunk(side, share) for side in network.input[1:]) for share in shares]


def _shrunk(side: int, share: float) -> int:
    return min(side, _SIDE_MULTIPLE * math.ceil(share * side / _SIDE_MULTIPLE))


def _at_size(network: Network, size: Shape) -> Network | None:
    """The network on images of that size, or None if it would not be the same module."""
    try:
        smaller = check(network.spec.override(input=(network.input[0], *size)), fixes=False)
    except SpecError:
        return None
    is_same = smaller.output == network.output and _modules(smaller) == _modules(network)
    return smaller if is_same else None


def _modules(network: Network) -> list[object]:
    return [(layer.path, layer.op.call(layer.input)) for layer in network.layers]
