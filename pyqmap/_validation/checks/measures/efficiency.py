"""The share of events that pass a cut, judged by its ratio to the data's.

docs/closure.md states the rule, under "Tails and cuts".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyqmap._validation.checks.measures.limits import (
    UNKNOWN_NOISE,
    WIDEST_RATIOS,
    VerdictWord,
    judged,
    ratio_tolerance,
)
from pyqmap._validation.checks.measures.outcomes import Outcomes
from pyqmap._validation.samples.table import BeforeAfterData


class _Allowance(NamedTuple):
    """How far a share may lie from the data's, on a scale on which its noise is close to normal.

    That of a Poisson count is so to the power 2/3, even for a few events. Events whose weights
    cancel count too: they are the `offset`. Where they dominate, the scale is nearly linear.
    """

    offset: float
    reach: float  # on that scale

    def scaled(self, share: float) -> float:
        return float(max(share + self.offset, 0) ** (2 / 3))

    def unscaled(self, value: float) -> float:
        return float(max(value, 0) ** 1.5 - self.offset)


@dataclass(frozen=True)
class Efficiency:
    """The outcomes of one cut. Ratios are of the rarer one in the data, passing or failing."""

    outcomes: BeforeAfterData[Outcomes]
    false_alarm: float  # the chance that a true map may fail this cut
    replicas: list[float] = field(default_factory=list)  # the share that passes after each

    def add_replica(self, outcomes: Outcomes) -> None:
        if outcomes.weights.sum() > 0:  # a replica may leave no event in a cut's region
            self.replicas.append(outcomes.share(passing=True))

    @property
    def shares(self) -> BeforeAfterData[float]:
        """The shares that pass."""
        return self.outcomes.map(lambda own: own.share(passing=True))

    @property
    def of_failing(self) -> bool:
        """Whether failing is the rarer outcome."""
        return self.shares.data > 0.5

    @property
    def rarer(self) -> BeforeAfterData[float]:
        """The shares of the rarer outcome."""
        passing = not self.of_failing
        return self.outcomes.map(lambda own: own.share(passing))

    @property
    def errors(self) -> BeforeAfterData[float]:
        """The shares' statistical errors. An outcome that never occurs counts as one event."""
        passing = not self.of_failing

        def error(own: Outcomes) -> float:
            return math.sqrt(own.variance(passing, max(own.share(passing), own.one_event(passing))))

        return self.outcomes.map(error)

    @property
    def spread(self) -> float:
        """The standard deviation of the replicas' shares, or 0 without replicas."""
        return float(np.std(self.replicas, ddof=1)) if len(self.replicas) > 1 else 0.0

    @property
    def ratios(self) -> BeforeAfterData[float]:
        return self.rarer.map(self._over_data)

    @property
    def noise(self) -> float:
        """The standard error of the corrected ratio."""
        _, after, data = self.errors
        return self._over_data(math.hypot(after, self.ratios.after * data, self.spread))

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest corrected ratio that would pass."""
        allowed = self._allowance(self.outcomes.after, self.spread)
        centre = allowed.scaled(self.rarer.data)
        low, high = (allowed.unscaled(centre + sign * allowed.reach) for sign in (-1, 1))
        return self._over_data(low), self._over_data(high)

    @property
    def strain(self) -> float:
        """The corrected share's distance from the data's, over the most that would pass."""
        return self._strain(self.outcomes.after, self.spread)

    @property
    def verdict(self) -> VerdictWord:
        """Where the data has no share to divide by, the limits are NaN, and so are not narrow."""
        (low, high), (lowest, highest) = self.limits, WIDEST_RATIOS
        return judged(self.strain > 1, low >= lowest and high <= highest)

    @property
    def has_power(self) -> bool:
        """Whether the uncorrected simulation would fail."""
        return self._strain(self.outcomes.before, spread=0.0) > 1

    def _strain(self, sim: Outcomes, spread: float) -> float:
        allowed, share = self._allowance(sim, spread), sim.share(not self.of_failing)
        return abs(allowed.scaled(share) - allowed.scaled(self.rarer.data)) / allowed.reach

    def _allowance(self, sim: Outcomes, spread: float) -> _Allowance:
        """The noise is computed as if both samples had one true share."""
        both, passing = (sim, self.outcomes.data), not self.of_failing
        pooled = _pooled_share(both, passing)
        variance = sum(own.variance(passing, pooled) for own in both) + spread**2
        by_chance = -NormalDist().inv_cdf(self.false_alarm / 2) * math.sqrt(variance)
        tolerance = ratio_tolerance(pooled) * pooled
        if len(self.replicas) < 2:
            tolerance = max(tolerance, UNKNOWN_NOISE * by_chance)
        floor, slope = np.sum([own.squared_weights(passing) for own in both], axis=0).tolist()
        offset = floor / slope
        steepness = 2 / 3 * (pooled + offset) ** (-1 / 3)  # of the scale, at the pooled share
        return _Allowance(offset, steepness * math.hypot(tolerance, by_chance))

    def _over_data(self, share: float) -> float:
        return share / self.rarer.data if self.rarer.data > 0 else math.nan


def _pooled_share(samples: Sequence[Outcomes], passing: bool) -> float:
    """The share that the samples estimate together, where the more precise one counts for more."""
    shares = [max(own.share(passing), 0) for own in samples]
    least = min(own.one_event(passing) for own in samples)
    precisions = [1 / own.squared_weights(passing).at(max(*shares, least)) for own in samples]
    return max(float(np.average(shares, weights=precisions)), least)
