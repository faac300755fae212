"""A longest common subsequence, by Myers's algorithm (1986).

difflib does not look for the fewest edits, and goes astray on lists as repetitive as layers are.
"""

from collections.abc import Sequence
from typing import NamedTuple

_MOST_EDITS = 1_000  # the time grows with their square; past this, the rest counts as replaced


class _Path(NamedTuple):
    """A way through both lists that ends with a run of matches, at `i` and `j`."""

    i: int
    j: int
    run: int
    before: "_Path | None"


def matches(a: Sequence[object], b: Sequence[object]) -> list[tuple[int, int]]:
    """Pairs of indices of equal items, in order."""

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
                if i <= len(a) and j <= len(b) and i > starts.get(i - j, (-1,))[0]:
                    starts[i - j] = i, j, path
        paths = [slide(*start) for start in starts.values()]

    last: _Path | None = max(paths, key=lambda path: path.i + path.j)
    found: list[tuple[int, int]] = []
    while last:
        found += [(last.i - back, last.j - back) for back in range(1, last.run + 1)]
        last = last.before
    return found[::-1]
