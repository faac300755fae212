"""Lining up two lists: by equal items, or by a measure of likeness.

difflib does not look for the fewest edits, and goes astray on lists as repetitive as layers are.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

_MOST_EDITS = 1_000  # the time grows with their square; past this, the rest counts as replaced


class _Path(NamedTuple):
    """A way through both lists that ends with a run of matches, at `i` and `j`."""

    i: int
    j: int
    run: int
    before: "_Path | None"


def matches(a: Sequence[object], b: Sequence[object]) -> list[tuple[int, int]]:
    """Return the indices of a longest common subsequence, by Myers's algorithm (1986)."""

    def slide(i: int, j: int, before: _Path | None) -> _Path:
        run = 0
        while i + run < len(a) and j + run < len(b) and a[i + run] == b[j + run]:
            run += 1
        return _Path(i + run, j + run, run, before)

    paths = [slide(0, 0, None)]
    for _ in range(_MOST_EDITS):
        if any(path.i == len(a) and path.j == len(b) for path in paths):
            break
        # With one more edit: the furthest start on each diagonal.
        starts: dict[int, tuple[int, int, _Path]] = {}
        for path in paths:
            for i, j in ((path.i + 1, path.j), (path.i, path.j + 1)):
                diagonal = i - j
                is_furthest = diagonal not in starts or i > starts[diagonal][0]
                if i <= len(a) and j <= len(b) and is_furthest:
                    starts[diagonal] = i, j, path
        paths = [slide(*start) for start in starts.values()]

    last: _Path | None = max(paths, key=lambda path: path.i + path.j)
    found: list[tuple[int, int]] = []
    while last:
        found += [(last.i - back, last.j - back) for back in range(1, last.run + 1)]
        last = last.before
    return found[::-1]


class Lineup[A, B]:
    """The ways to pair items of two lists in order, so that their likeness adds up to the most.

    It takes time for every pair of items, which `matches` does not.
    """

    def __init__(self, a: Sequence[A], b: Sequence[B], likeness: Callable[[A, B], float]) -> None:
        self._gains = [[likeness(x, y) for y in b] for x in a]
        # best[i][j] is the most that the first i items of a and the first j of b can reach.
        self._best = best = [[0.0] * (len(b) + 1) for _ in range(len(a) + 1)]
        for i, gains in enumerate(self._gains):
            for j, gain in enumerate(gains):
                best[i + 1][j + 1] = max(best[i][j + 1], best[i + 1][j], best[i][j] + gain)
        self.score = best[-1][-1]

    def pairs(self, early_in: Literal["a", "b"] = "a") -> list[tuple[int, int]]:
        """Return the indices of the best way that pairs the earliest items of one list."""
        best, found = self._best, []
        i, j = len(best) - 1, len(best[0]) - 1
        while best[i][j] > 0:
            gain = self._gains[i - 1][j - 1]
            if early_in == "a" and best[i - 1][j] == best[i][j]:
                i -= 1
            elif early_in == "b" and best[i][j - 1] == best[i][j]:
                j -= 1
            elif gain > 0 and best[i - 1][j - 1] + gain == best[i][j]:
                i, j = i - 1, j - 1
                found.append((i, j))
            elif early_in == "a":
                j -= 1
            else:
                i -= 1
        return found[::-1]

    def certain_pairs(self) -> list[tuple[int, int]]:
        """Return the pairs that every best way has. All those lie between the two extreme ones."""
        return sorted(set(self.pairs("a")) & set(self.pairs("b")))
