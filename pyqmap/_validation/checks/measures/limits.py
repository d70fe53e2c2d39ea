"""When a difference is too large.

A fitted map is never exact, so with enough events a plain significance test would fail every one.
A check therefore fails only if it shows, beyond chance, a difference above a small tolerance.
"""

from typing import NamedTuple

from pyqmap._validation.checks.measures.statistics import KSDistance, ks_distance
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Weighted

WHOLE_TOLERANCE = 0.01  # of a KS distance over all events
SLICE_TOLERANCE = 0.02  # of one in a slice, where a map has less to learn from
AUC_TOLERANCE = 0.03  # a classifier also sees the steps that interpolation leaves in a density
FALSE_ALARMS = 0.005  # the most often that a family of checks may fail a map within the tolerance
RATIO_FALSE_ALARMS = 0.01  # the same for all tails of a report together, and for all its cuts
UNKNOWN_NOISE = 0.6  # without replicas, the map's noise is taken as this times the samples' noise


class Discrepancy(NamedTuple):
    """A difference from the data before and after the correction, and the most that it may be."""

    before: float
    after: float
    noise: float  # what chance alone exceeds one time in twenty
    limit: float

    @property
    def passed(self) -> bool:
        return self.after <= self.limit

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
    return Discrepancy(before.value, after.value, after.noise(), limit)


def slice_ks(before: KSDistance, after: KSDistance, n_slices: int) -> Discrepancy:
    """The distances in one of a target's `n_slices`, which share the false alarms (Bonferroni)."""
    limit = SLICE_TOLERANCE + after.noise(FALSE_ALARMS / n_slices)
    return Discrepancy(before.value, after.value, after.noise(), limit)
