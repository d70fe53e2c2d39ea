"""The share of events that pass a cut, judged by its ratio to the data's.

docs/closure.md states the rule, under "Tails and cuts".
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.checks.measures.limits import UNKNOWN_NOISE, ratio_tolerance
from pyqmap._validation.samples.bins import BinWeights, bin_weights
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers

# The mean weight of an outcome's events is estimated as if it had this many more of typical weight.
# Otherwise a few events of small weight would make its share look precise.
_PRIOR_EVENTS = 5


def outcome_weights(passes: NDArray[np.bool_], weights: Numbers) -> BinWeights:
    """Two bins: the events that fail a cut, and those that pass it."""
    return bin_weights(passes.astype(np.uint8), weights, 2)


@dataclass(frozen=True)
class Efficiency:
    """The outcomes of one cut. Ratios are of the rarer one in the data, passing or failing."""

    outcomes: BeforeAfterData[BinWeights]  # from `outcome_weights`
    false_alarm: float  # the chance that a true map may fail this cut
    replicas: list[float] = field(default_factory=list)  # the share that passes after each

    def add_replica(self, outcomes: BinWeights) -> None:
        if outcomes.weights.sum() > 0:  # a replica may leave no event in a cut's region
            self.replicas.append(_share(outcomes, passing=True))

    @property
    def shares(self) -> BeforeAfterData[float]:
        """The shares that pass."""
        return self.outcomes.map(lambda own: _share(own, passing=True))

    @property
    def of_failing(self) -> bool:
        """Whether failing is the rarer outcome."""
        return self.shares.data > 0.5

    @property
    def rarer(self) -> BeforeAfterData[float]:
        """The shares of the rarer outcome."""
        passing = not self.of_failing
        return self.outcomes.map(lambda own: _share(own, passing))

    @property
    def errors(self) -> BeforeAfterData[float]:
        """The shares' statistical errors. An outcome that never occurs counts as one event."""
        pairs = zip(self.rarer, self._units, strict=True)
        return BeforeAfterData(
            *(math.sqrt(_binomial(max(share, unit)) * unit) for share, unit in pairs)
        )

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
        centre = _near_normal(self.rarer.data)
        reach = self._reach(self.rarer.after, self._units.after, self.spread)
        low, high = max(centre - reach, 0) ** 1.5, (centre + reach) ** 1.5
        return self._over_data(low), self._over_data(high)

    @property
    def strain(self) -> float:
        """The corrected share's distance from the data's, over the most that would pass."""
        return self._strain(self.rarer.after, self._units.after, self.spread)

    @property
    def passed(self) -> bool:
        return self.strain <= 1

    @property
    def has_power(self) -> bool:
        """Whether the uncorrected simulation would fail."""
        return self._strain(self.rarer.before, self._units.before, spread=0.0) > 1

    def _strain(self, share: float, unit: float, spread: float) -> float:
        distance = abs(_near_normal(share) - _near_normal(self.rarer.data))
        return distance / self._reach(share, unit, spread)

    def _reach(self, share: float, unit: float, spread: float) -> float:
        """How far a simulated share may be from the data's, on the scale of `_near_normal`.

        The noise is computed as if both samples had one true share, which they estimate together.
        """
        data_unit = self._units.data
        shares = np.maximum([share, self.rarer.data], 0)
        pooled = max(float(np.average(shares, weights=[data_unit, unit])), min(unit, data_unit))
        variance = _binomial(pooled) * (unit + data_unit) + spread**2
        by_chance = -NormalDist().inv_cdf(self.false_alarm / 2) * math.sqrt(variance) / pooled
        tolerance = ratio_tolerance(pooled)
        if not self.replicas:
            tolerance = max(tolerance, UNKNOWN_NOISE * by_chance)
        return 2 / 3 * _near_normal(pooled) * math.hypot(tolerance, by_chance)

    @property
    def _units(self) -> BeforeAfterData[float]:
        """The share that one effective event of the rarer outcome stands for."""
        units, outcome = [], 0 if self.of_failing else 1
        for weights, squares in self.outcomes:
            weights, squares = weights / weights.sum(), squares / weights.sum() ** 2
            typical = squares.sum()
            prior = _PRIOR_EVENTS * typical
            units.append((squares[outcome] + prior * typical) / (max(weights[outcome], 0) + prior))
        return BeforeAfterData(*map(float, units))

    def _over_data(self, share: float) -> float:
        return share / self.rarer.data if self.rarer.data > 0 else math.nan


def _share(outcomes: BinWeights, passing: bool) -> float:
    fails, passes = outcomes.shares()[0]
    return float(passes if passing else fails)


def _binomial(share: float) -> float:
    """The variance of one event's outcome, p (1 - p), with 1 - p taken as at least a half."""
    return share * max(1 - share, 0.5)


def _near_normal(share: float) -> float:
    """The share to the power 2/3. That of a Poisson count is close to normal, even for a few."""
    return float(max(share, 0) ** (2 / 3))
