"""Finds input sizes that fit, by running inference again."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from archspec.network.expansion import Expansion
from archspec.ops import UNKNOWN, Shape
from archspec.spec import Spec

LARGEST = 2**16  # no search looks past this size
_MAX_TRIES = 80  # nor tries more sizes in a row than this
_BUDGET = 200_000  # steps to expand in all, so that a huge spec is not held up by its advice


class OverBudget(Exception):
    """The search was given up."""


class SizeSearch:
    """Searches each axis alone: with the others UNKNOWN, only its own faults show."""

    def __init__(self, spec: Spec, input: Shape) -> None:
        self.spec, self.input = spec, input
        self.spent = 0
        self.faults = cache(self._faults)

    def _faults(self, axis: int, size: int) -> set[tuple[str, object]]:
        if self.spent > _BUDGET:
            raise OverBudget
        sizes = (size if index == axis else UNKNOWN for index in range(1, len(self.input)))
        expansion = Expansion(self.spec, input=(self.input[0], *sizes))
        self.spent += expansion.expander.budget.steps + 1
        return {(diagnostic.code, diagnostic.span) for diagnostic in expansion.findings}

    def fits(self, axis: int, size: int) -> bool:
        return self.faults(axis, size) <= self.faults_at_any_size()

    def faults_at_any_size(self) -> set[tuple[str, object]]:
        return self.faults(0, 0)  # axis 0 is never searched, so every size is left UNKNOWN

    def first(self, axis: int, sizes: range) -> int | None:
        return next((size for size in sizes[:_MAX_TRIES] if self.fits(axis, size)), None)

    def smallest_on(self, axis: int) -> int | None:
        def large_enough(size: int) -> bool:
            return all(code != "input-too-small" for code, _ in self.faults(axis, size))

        enough = 1
        while enough < LARGEST and not large_enough(enough):
            enough *= 2
        least = bisect_left(range(enough), True, lo=enough // 2 + 1, key=large_enough)
        return self.first(axis, range(min(least, enough), LARGEST))

    def smallest(self) -> Shape | None:
        return self._shape(self.smallest_on(axis) for axis in range(1, len(self.input)))

    def nearest(self, direction: int) -> Shape | None:
        """The next input that fits, below (-1) or above (1) the given one."""
        end = LARGEST if direction > 0 else 0
        axes = enumerate(self.input[1:], 1)
        found = self._shape(self.first(axis, range(size, end, direction)) for axis, size in axes)
        return None if found == self.input else found  # then the fault is one that every size has

    def _shape(self, sizes: Iterator[int | None]) -> Shape | None:
        shape = self.input[:1]
        try:
            for size in sizes:
                if size is None:
                    return None
                shape += (size,)
        except OverBudget:
            return None
        # An op such as `reshape` ties the axes together, so confirm them together.
        found = {(d.code, d.span) for d in Expansion(self.spec, input=shape).findings}
        return shape if found <= self.faults_at_any_size() else None
