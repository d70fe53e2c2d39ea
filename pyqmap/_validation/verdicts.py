"""When a difference is too large.

A fitted map is never exact, so with enough events a plain significance test would fail every one.
A check therefore fails only if it shows, beyond chance, a difference above a small tolerance.
"""

from typing import NamedTuple

from pyqmap._validation.separation import Separation
from pyqmap._validation.statistics import Distance

WHOLE_TOLERANCE = 0.01  # of a KS distance over all events
SLICE_TOLERANCE = 0.02  # of one in a slice, where a map has less to learn from
AUC_TOLERANCE = 0.03  # a classifier also sees the steps that interpolation leaves in a density
FALSE_ALARMS = 0.005  # the most often that a family of checks may fail a map within the tolerance
RATIO_FALSE_ALARMS = 0.01  # the same for all tails of a report together, and for all its cuts
UNKNOWN_NOISE = 0.6  # a map's own, without replicas, in units of that of the samples that check it
_AUC_SIGMAS = 2.58  # one-sided, at FALSE_ALARMS


class Check(NamedTuple):
    """A measure of the difference from the data, and the most that it may be."""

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
    """4% for half of the events, as in a slice, and 19% for the 0.1% that a map learns last."""
    return float(0.04 * (0.5 / share) ** 0.25)


def whole_check(before: Distance, after: Distance) -> Check:
    limit = WHOLE_TOLERANCE + after.noise(FALSE_ALARMS)
    return Check(before.value, after.value, after.noise(), limit)


def slice_check(before: Distance, after: Distance, n_slices: int) -> Check:
    """One of a target's `n_slices` checks, which share the false alarms (Bonferroni)."""
    limit = SLICE_TOLERANCE + after.noise(FALSE_ALARMS / n_slices)
    return Check(before.value, after.value, after.noise(), limit)


def classifier_check(auc: Separation) -> Check:
    limit = 0.5 + AUC_TOLERANCE + _AUC_SIGMAS * auc.error
    return Check(auc.before, auc.after, min(0.5 + 1.645 * auc.error, 1.0), min(limit, 1.0))
