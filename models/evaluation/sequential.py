"""Statistics that stay valid however often, and whenever, someone looks at them.

The intervals are the asymptotic confidence sequences of Waudby-Smith et al., "Time-uniform central
limit theory and asymptotic confidence sequences", which GrowthBook's sequential tests also use.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from models.core.arrays import Floats

# The intervals are at their tightest, relative to a single look, at about this many shoppers in
# the two variants together. It is GrowthBook's default too, and suits a small shop.
TUNING_SHOPPERS = 5000
# How firmly the test of the split expects the planned shares, in shoppers.
_SPLIT_PRIOR = 100
_MAX_LOG_RATIO = math.log(1e6)  # with a buyer or two, an upper end can be too large for a float


class Sample(NamedTuple):
    """One metric over one variant's shoppers."""

    size: int
    mean: float
    variance: float

    @classmethod
    def of(cls, nonzero: Floats, size: int) -> Self:
        """Most shoppers buy nothing, so only the others' values are given."""
        mean = float(nonzero.sum()) / max(size, 1)
        squares = float(np.square(nonzero - mean).sum()) + (size - len(nonzero)) * mean**2
        return cls(size, mean, squares / max(size - 1, 1))

    @property
    def variance_of_mean(self) -> float:
        return self.variance / self.size

    def logarithm(self) -> "Sample":
        """Of the mean, with its variance by the delta method."""
        return Sample(self.size, math.log(self.mean), self.variance / self.mean**2)


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def boundary(shoppers: float, alpha: float) -> float:
    """The half-width of an interval in standard errors, where a single look would use 1.96."""
    surprise = -2 * math.log(alpha)
    information = shoppers * (surprise + math.log(surprise + 1)) / TUNING_SHOPPERS
    return math.sqrt((1 + 1 / information) * (math.log(information + 1) + surprise))


def difference(control: Sample, variant: Sample, alpha: float) -> Interval | None:
    """The variant's mean less the control's. None until the samples show some spread."""
    if min(control.size, variant.size) < 2 or not (control.variance or variant.variance):
        return None
    error = math.sqrt(control.variance_of_mean + variant.variance_of_mean)
    estimate = variant.mean - control.mean
    margin = error * boundary(control.size + variant.size, alpha)
    return Interval(estimate, estimate - margin, estimate + margin)


def lift(control: Sample, variant: Sample, alpha: float) -> Interval | None:
    """The variant's mean over the control's, less 1. None while either mean is 0.

    The interval is made for the ratio's logarithm. So it never reaches below -100%, and swapping
    the two samples gives the same verdict.
    """
    if min(control.mean, variant.mean) <= 0:
        return None
    found = difference(control.logarithm(), variant.logarithm(), alpha)
    return Interval(*(math.expm1(min(end, _MAX_LOG_RATIO)) for end in found)) if found else None


def split_evidence(counts: Sequence[int], shares: Sequence[float]) -> float:
    """The log of the Bayes factor against the planned shares, under a Dirichlet prior.

    If the shares are right, the chance that it ever passes log(1 / p) is at most p.
    """
    evidence = math.lgamma(_SPLIT_PRIOR) - math.lgamma(_SPLIT_PRIOR + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = _SPLIT_PRIOR * share
        evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return evidence
