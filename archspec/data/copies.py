"""Finding the samples that are copies of each other: the same, saved again, or resized.

Two images are near-copies if their signatures are as close as saving or resizing leaves them, and
also much closer than either is to its other neighbours. The second test spares images that merely
look alike, since those come in crowds. Neighbours are sought in the leaves of random projection
trees, so the time grows with the number of images and not with its square.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from archspec.data.signatures import BRIGHTNESS, CONTRAST, LOSSY, PATTERN, ROUGHNESS
from archspec.runs.split import Array, Fingerprints

_TREES = 8
_LEAF = 256  # images that are all compared with each other
_CROWD = 24  # the distance to the neighbour of this rank says how alike images are here

# Each has the largest distance between two copies' patterns: first as such, and then as a share
# of the distance to that neighbour.
_RESIZED = 0.15, 0.55
_COMPRESSED = 0.07, 0.3
_LOSSLESS = 0.01, 0.3
_ALIASING = 0.6  # allowed on top for noise, whose fine detail any resizing folds into the pattern
_LEVELS = 3  # of 255, by which the brightness may differ


def copy_sets(prints: Fingerprints) -> Array:
    """Return a number for each sample, which it shares with its copies and with no other."""
    _, firsts, sets = np.unique(prints.digests, return_index=True, return_inverse=True)
    return merge_sets(sets, _near_copies(prints[firsts]))


def merge_sets(sets: Array, pairs: Array) -> Array:
    """Renumber `sets`, so that all numbers that are linked by `pairs` become one (union-find)."""
    parents: dict[int, int] = {}

    def root(number: int) -> int:
        while (parent := parents.get(number, number)) != number:
            grandparent = parents.get(parent, parent)
            parents[number] = grandparent
            number = grandparent
        return number

    for a, b in pairs.tolist():
        low, high = sorted((root(a), root(b)))
        parents[high] = low
    table = np.arange(sets.max(initial=0) + 1)
    for number in list(parents):
        table[number] = root(number)
    merged: Array = table[sets]
    return merged


def _near_copies(prints: Fingerprints) -> Array:
    """Return the pairs of rows of `prints` that are near-copies."""
    rows = np.flatnonzero(prints.signatures[:, CONTRAST])
    if len(rows) < 2:
        return np.zeros((0, 2), np.int64)
    signatures = torch.from_numpy(prints.signatures[rows]).float()
    patterns = torch.nn.functional.normalize(signatures[:, PATTERN])
    allowance = _ALIASING * signatures[:, ROUGHNESS] ** 3
    crowding = torch.full((len(rows),), 2.0)  # as far apart as unit vectors can be

    generator = torch.Generator().manual_seed(0)
    widest = _RESIZED[0] + allowance
    found: set[tuple[int, ...]] = set()
    for _ in range(_TREES if len(rows) > _LEAF else 1):
        for leaf in _leaves(patterns, generator):
            candidates = leaf[_candidates(leaf, patterns, widest, crowding)]
            found.update(tuple(sorted(pair)) for pair in candidates.tolist())
    a, b = torch.tensor(list(found), dtype=torch.long).view(-1, 2).T

    sizes = torch.from_numpy(prints.shapes[rows, 1:])
    lossy = (signatures[a, LOSSY] + signatures[b, LOSSY] > 0)[:, None]
    limits = torch.where(lossy, torch.tensor(_COMPRESSED), torch.tensor(_LOSSLESS))
    limits[(sizes[a] != sizes[b]).any(1)] = torch.tensor(_RESIZED)
    allowed = torch.maximum(allowance[a], allowance[b])
    distance = (patterns[a] - patterns[b]).norm(dim=1)
    fading = (signatures[a, CONTRAST] / signatures[b, CONTRAST]).log().abs()
    same = (
        (distance < limits[:, 0] + allowed)
        & (distance < limits[:, 1] * torch.minimum(crowding[a], crowding[b]))
        & (fading < 0.05 + 1.5 * distance + allowed / 2)  # blurring lowers the contrast
        & ((signatures[a, BRIGHTNESS] - signatures[b, BRIGHTNESS]).abs() < _LEVELS)
    )
    pairs: Array = rows[torch.stack([a[same], b[same]], 1).numpy()]
    return pairs


def _leaves(patterns: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
    """Halve the images along one random direction after another. Close ones stay together."""
    depth = ((len(patterns) - 1) // _LEAF).bit_length()
    heights = (torch.randn(depth, patterns.size(1), generator=generator) @ patterns.T).numpy()
    parts = [np.arange(len(patterns))]
    for height in heights:
        ordered = [part[height[part].argpartition(len(part) // 2)] for part in parts]
        parts = [half for part in ordered for half in np.split(part, [len(part) // 2])]
    return map(torch.from_numpy, parts)


def _candidates(leaf: Tensor, patterns: Tensor, widest: Tensor, crowding: Tensor) -> Tensor:
    """Return the pairs of positions in `leaf` that may be copies, and lower `crowding` in place."""
    own = patterns[leaf]
    # Squared distances of unit vectors. An image's distance to itself is set to the largest.
    squares = (2 - 2 * own @ own.T).fill_diagonal_(4)
    close = (squares.amin(1) < widest[leaf] ** 2).nonzero()[:, 0]  # for most images, nothing is
    distances = squares[close].clamp_(min=0).sqrt_()
    if len(leaf) > _CROWD:
        crowd = distances.kthvalue(_CROWD).values
        crowding[leaf[close]] = torch.minimum(crowding[leaf[close]], crowd)
    limit = torch.minimum(widest[leaf[close]], _RESIZED[1] * crowding[leaf[close]])
    rows, others = (distances < limit[:, None]).nonzero().T
    return torch.stack([close[rows], others], 1)
