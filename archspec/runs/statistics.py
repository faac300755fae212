"""Whether two variants differ by more than their seeds do."""

from math import sqrt
from statistics import fmean, stdev, variance
from typing import NamedTuple

CONFIDENCE = 0.95


class Difference(NamedTuple):
    mean: float
    margin: float | None  # half the confidence interval; None if there are too few seeds
    paired: bool

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def is_clear(self) -> bool:
        return self.margin is not None and abs(self.mean) > self.margin


def difference(base: list[float], other: list[float], paired: bool, grain: float) -> Difference:
    """Return Student's interval for `other` minus `base` if they are paired, and else Welch's.

    `grain` is the least step of the metric. If the seeds agree exactly, it stands in for their
    deviation.
    """
    mean = fmean(other) - fmean(base)
    if min(len(base), len(other)) < 2:
        return Difference(mean, None, paired)
    freedom: float = min(len(base), len(other)) - 1
    if paired:
        error = stdev(b - a for a, b in zip(base, other, strict=True)) / sqrt(len(base))
    else:
        shares = [(variance(values) / len(values), len(values) - 1) for values in (base, other)]
        error = sqrt(sum(share for share, _ in shares))
        if error:
            freedom = error**4 / sum(share**2 / own for share, own in shares)
    if error < 1e-9 * grain:  # what is left is rounding
        error = grain / sqrt(len(base))
    return Difference(mean, _quantile(freedom) * error, paired)


def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit  # it takes long to import, and one seed does not need it

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
