"""Which input sizes a network takes: the smallest, and the pattern of those that fit."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, lcm

from archspec.analysis.fields import Field
from archspec.analysis.resizing import Resizer
from archspec.network import Network, Node
from archspec.network.sizes import OverBudget
from archspec.ops import Shape

_SHORTEST_CYCLE = 8  # sizes to look at even without strides, as the smallest may be special
_LONGEST_CYCLE = 8192
_FAR_PERIODS = 16  # a cycle is confirmed this many periods above the spec's own size


@dataclass(frozen=True)
class Pattern:
    """The sizes that fit along `axes`, which change together while the others stay as given."""

    axes: tuple[int, ...]
    listed: tuple[int, ...]  # the sizes before the cycle sets in, or all if there is no cycle
    cycle: tuple[int, ...] = ()  # these fit, and so does each plus a multiple of the period
    period: int = 0
    changes_weights: bool = False

    @property
    def smallest(self) -> int:
        return (self.listed + self.cycle)[0]

    def __contains__(self, size: int) -> bool:
        repeats = (size >= first and (size - first) % self.period == 0 for first in self.cycle)
        return size in self.listed or any(repeats)


def fitting_sizes(
    network: Network, forms: dict[Node, int], fields: dict[Node, Field]
) -> list[Pattern] | None:
    """One pattern for a square input, or else one for each axis. None if the search is too long."""
    axes = tuple(range(1, len(network.input)))
    groups = [axes] if len(set(network.input[1:])) == 1 else [(axis,) for axis in axes]
    resizer = Resizer(network, forms)
    strides = {field.stride for field in fields.values() if len(field.stride) == len(axes)}
    try:
        return [_Search(resizer, group).pattern(_period(strides, group)) for group in groups]
    except OverBudget:
        return None


def _period(strides: set[tuple[float, ...]], axes: tuple[int, ...]) -> int:
    """Adding a multiple of every stride to a size leaves each rounding as it was."""
    steps = {stride[axis - 1] for stride in strides for axis in axes}
    period = lcm(*(int(step) for step in steps if step % 1 == 0 and step > 0))
    if period > _LONGEST_CYCLE:
        raise OverBudget
    return period * ceil(_SHORTEST_CYCLE / period)


class _Search:
    def __init__(self, resizer: Resizer, axes: tuple[int, ...]) -> None:
        self.resizer = resizer
        self.axes = axes
        self.own = resizer.network.input[axes[0]]  # the size that the spec gives
        self.verdict = cache(lambda size: resizer.verdict(self.shape(size)))

    def shape(self, size: int) -> Shape:
        given = enumerate(self.resizer.network.input)
        return tuple(size if axis in self.axes else own for axis, own in given)

    def fits(self, size: int) -> bool:
        return self.verdict(size) == "fits"

    def pattern(self, period: int) -> Pattern:
        own = self.own
        least = bisect_left(range(own), True, lo=1, key=lambda n: self.verdict(n) != "too small")
        smallest = next(filter(self.fits, range(least, own)), own)
        # A `split` or a `reshape` needs a multiple of some number, and the given size is one.
        periods = (p for p in (period, lcm(period, own)) if p <= _LONGEST_CYCLE)
        cycles = (self.cycle(smallest, p) for p in periods if self.fits(own + p))
        found = next(filter(None, cycles), None) or self.bounded(smallest, period)
        for other in (smallest, own + period, 2 * own):
            if other != own and other in found:  # one other size that fits is enough to tell
                varies = self.resizer.changes_weights(self.shape(other))
                return replace(found, changes_weights=varies)
        return found

    def cycle(self, smallest: int, period: int) -> Pattern | None:
        window = range(smallest, smallest + 2 * period)
        found = Pattern(self.axes, *_repeating(list(filter(self.fits, window)), window))
        holds = found.cycle and self.own in found and self.fits(self.own + _FAR_PERIODS * period)
        return found if holds else None

    def bounded(self, smallest: int, period: int) -> Pattern:
        """List the sizes that fit, until a whole period above the spec's own size has none."""
        found = [smallest]
        size = smallest
        while size < max(found[-1], self.own) + period:
            size += 1
            if self.fits(size):
                found.append(size)
        return Pattern(self.axes, tuple(found))


def _repeating(fitting: list[int], window: range) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """Return the sizes before the cycle, those of its first turn, and its period.

    The period is the shortest one that holds in the second half of the window.
    """
    found = set(fitting)
    half = len(window) // 2

    def recurs(size: int, step: int) -> bool:
        return (size in found) == (size + step in found)

    steps = (step for step in range(1, half) if half % step == 0)
    step = next((s for s in steps if all(recurs(n, s) for n in window[half:-s])), half)
    start = window[half]
    while start > window.start and recurs(start - 1, step):
        start -= 1
    cycle = tuple(size for size in fitting if start <= size < start + step)
    return tuple(size for size in fitting if size < start), cycle, step
