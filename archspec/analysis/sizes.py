"""Which input sizes a network takes: the smallest, and the pattern of those that fit."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import lcm

from archspec.analysis.fields import Field
from archspec.analysis.resizing import Resizer, Verdict
from archspec.network import Network, Node
from archspec.network.sizes import OverBudget
from archspec.ops import Shape

_SHORTEST_CYCLE = 12  # sizes to look at even without strides, since `split` and `reshape` divide
_LONGEST_CYCLE = 8192


@dataclass(frozen=True)
class Pattern:
    """The sizes that fit along `axes`, which change together while the others stay as given."""

    axes: tuple[int, ...]
    listed: tuple[int, ...]  # those that fit before the cycle sets in; without one, all found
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
        return [_search(resizer, group, _period(strides, group)) for group in groups]
    except OverBudget:
        return None


def _period(strides: set[tuple[float, ...]], axes: tuple[int, ...]) -> int:
    """Adding a multiple of every stride to a size leaves each rounding as it was."""
    steps = {stride[axis - 1] for stride in strides for axis in axes}
    period = lcm(*(int(step) for step in steps if step % 1 == 0 and step > 0))
    if period > _LONGEST_CYCLE:
        raise OverBudget
    return period if period > _SHORTEST_CYCLE else period * _SHORTEST_CYCLE


def _search(resizer: Resizer, axes: tuple[int, ...], period: int) -> Pattern:
    given = resizer.network.input

    def shape(size: int) -> Shape:
        return tuple(size if axis in axes else own for axis, own in enumerate(given))

    @cache
    def verdict(size: int) -> Verdict:
        return resizer.verdict(shape(size))

    def fits(size: int) -> bool:
        return verdict(size) == "fits"

    own = given[axes[0]]
    least = bisect_left(range(own), True, lo=1, key=lambda size: verdict(size) != "too small")
    window = range(least, least + 2 * period)
    listed, cycle, step = _repeating([size for size in window if fits(size)], window)
    pattern = Pattern(axes, listed, cycle, step)
    if not (cycle and own in pattern and fits(own + period) and fits(own + 16 * period)):
        pattern = Pattern(axes, tuple(sorted({*filter(fits, window), *_near(own, period, fits)})))
    other = next((n for n in (pattern.smallest, own + period) if n != own and fits(n)), None)
    varies = other is not None and resizer.changes_weights(shape(other))
    return Pattern(axes, pattern.listed, pattern.cycle, pattern.period, varies)


def _repeating(fitting: list[int], window: range) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """Split sizes into those before the pattern and one turn of it, by the window's second half."""
    found, half = set(fitting), len(window) // 2

    def recurs(size: int, step: int) -> bool:
        return (size in found) == (size + step in found)

    steps = (step for step in range(1, half) if half % step == 0)
    step = next((s for s in steps if all(recurs(n, s) for n in window[half:-s])), half)
    start = window[half]
    while start > window.start and recurs(start - 1, step):
        start -= 1
    cycle = tuple(size for size in fitting if start <= size < start + step)
    return tuple(size for size in fitting if size < start), cycle, step


def _near(own: int, period: int, fits: Callable[[int], bool]) -> list[int]:
    """The sizes that fit around the given one, as far as there is no gap of a period."""
    found = [own]
    for direction in (-1, 1):
        size = last = own
        while abs(size - last) < period and size + direction > 0:
            size += direction
            if fits(size):
                found.append(last := size)
    return found
