"""When a difference is too large.

A fitted map is never exact, so with enough events a plain significance test would fail every one.
A check therefore fails only if it shows, beyond chance, a difference above a small tolerance.
If it does not fail, it passes only if its limit is narrow enough that a gross fault would have
failed. Otherwise it is undecided.
"""

import math
from typing import Literal, NamedTuple

from pyqmap._validation.checks.measures.statistics import KSDistance, ks_distance
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Weighted

WHOLE_TOLERANCE = 0.01  # of a KS distance over all events
SLICE_TOLERANCE = 0.02  # of one in a slice, where a map has less to learn from
AUC_TOLERANCE = 0.03  # a classifier also sees the steps that interpolation leaves in a density
FALSE_ALARMS = 0.005  # the most often that a family of checks may fail a map within the tolerance
RATIO_FALSE_ALARMS = 0.01  # the same for all tails of a report together, and for all its cuts
UNKNOWN_NOISE = 0.6  # without replicas, the map's noise is taken as this times the samples' noise

# The widest limits within which a check can pass. A normal distribution that is shifted by about
# 0.6 of its width has this KS distance and this AUC.
WIDEST_KS, WIDEST_AUC = 0.25, 0.66
WIDEST_RATIOS = 0.25, 2.0  # The limits of a ratio reach further down than up, as a factor.

VerdictWord = Literal["pass", "fail", "undecided"]


def judged(is_beyond_limit: bool, is_limit_narrow: bool) -> VerdictWord:
    if is_beyond_limit:
        return "fail"
    return "pass" if is_limit_narrow else "undecided"


class Discrepancy(NamedTuple):
    """A difference from the data before and after the correction, and the most that it may be."""

    before: float
    after: float
    noise: float  # what chance alone exceeds one time in twenty
    limit: float  # NaN, like the others, if there were too few events to compute it
    widest: float = math.inf  # the greatest limit that still means something

    @property
    def numbers(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("before", "after", "noise", "limit")}

    @property
    def verdict(self) -> VerdictWord:
        return judged(self.after > self.limit, self.limit <= self.widest)

    @property
    def strain(self) -> float:
        """The corrected difference over its limit, or 0 if there is none."""
        return 0.0 if math.isnan(self.limit) else self.after / self.limit

    @property
    def has_power(self) -> bool:
        """Whether the uncorrected simulation would fail."""
        return self.before > self.limit


def ratio_tolerance(share: float) -> float:
    """How far a share may be off, relative to itself: 4% for a half, and 19% for 0.1%.

    A rarer outcome gets more, since the fit had fewer events to learn it from.
    """
    return float(0.04 * (0.5 / share) ** 0.25)


def whole_ks(columns: BeforeAfterData[Weighted]) -> Discrepancy:
    """The KS distances of a whole column from the data, with their limit."""
    before = ks_distance(columns.before, columns.data)
    after = ks_distance(columns.after, columns.data)
    limit = WHOLE_TOLERANCE + after.noise(FALSE_ALARMS)
    return Discrepancy(before.value, after.value, after.noise(), limit, WIDEST_KS)


def slice_ks(before: KSDistance, after: KSDistance, n_slices: int) -> Discrepancy:
    """The distances in one of a target's `n_slices`, which share the false alarms (Bonferroni)."""
    limit = SLICE_TOLERANCE + after.noise(FALSE_ALARMS / n_slices)
    return Discrepancy(before.value, after.value, after.noise(), limit, WIDEST_KS)
