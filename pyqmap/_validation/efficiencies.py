"""The share of events that pass a cut, judged by its ratio to the data's.

Everything here follows from sums of weights, which add up over chunks of rows.
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.statistics import Floats, Sums, Three, bin_sums
from pyqmap._validation.verdicts import UNKNOWN_NOISE, ratio_tolerance

_PRIOR_EVENTS = 5  # of typical weight, so that a few light events do not pass for a precise share


def passing(flags: NDArray[np.bool_], weights: Floats) -> Sums:
    """The sums of the events that fail, and of those that pass."""
    return bin_sums(flags.astype(np.uint8), weights, 2)


@dataclass(frozen=True)
class Efficiency:
    """Ratios are of the rarer outcome in the data, be that passing or failing."""

    sums: Three[Sums]
    chance: float  # that a true map fails
    replicas: list[float] = field(default_factory=list)  # the share that passes after each

    def add_replica(self, sums: Sums) -> None:
        if sums.weights.sum() > 0:  # a replica may leave no event in a cut's region
            self.replicas.append(float(sums.shares()[0][1]))

    @property
    def shares(self) -> Three[float]:
        return Three(*(float(sums.shares()[0][1]) for sums in self.sums))

    @property
    def errors(self) -> Three[float]:
        """The shares' statistical errors. An outcome that never occurs counts as one event."""
        pairs = zip(self.rarer, self._units, strict=True)
        return Three(*(math.sqrt(_binomial(max(share, unit)) * unit) for share, unit in pairs))

    @property
    def spread(self) -> float:
        """Of the corrected share, from the map's own uncertainty; 0 if that is not known."""
        return float(np.std(self.replicas, ddof=1)) if len(self.replicas) > 1 else 0.0

    @property
    def of_failing(self) -> bool:
        return self.shares.data > 0.5

    @property
    def rarer(self) -> Three[float]:
        return Three(*(float(s.shares()[0][int(not self.of_failing)]) for s in self.sums))

    @property
    def ratios(self) -> Three[float]:
        return Three(*map(self._over_data, self.rarer))

    @property
    def noise(self) -> float:
        """The standard error of the corrected ratio."""
        _, after, data = self.errors
        return self._over_data(math.hypot(after, self.ratios.after * data, self.spread))

    @property
    def limits(self) -> tuple[float, float]:
        """The ratios that would pass."""
        low, high = map(self._over_data, self._allowed(1))
        return low, high

    @property
    def passed(self) -> bool:
        return self.strain() <= 1

    @property
    def has_power(self) -> bool:
        return self.strain(0) > 1

    def strain(self, sample: int = 1) -> float:
        """The distance from the data, over its limit, before (0) or after (1) the correction."""
        ours, theirs = (_symmetric(self.rarer[index]) for index in (sample, 2))
        return abs(ours - theirs) / self._reach(sample)

    def _allowed(self, sample: int) -> tuple[float, float]:
        centre, reach = _symmetric(self.rarer.data), self._reach(sample)
        return max(centre - reach, 0) ** 1.5, (centre + reach) ** 1.5

    def _reach(self, sample: int) -> float:
        """The limit on the scale of `_symmetric`. Its noise is that of two equal true shares."""
        units = [self._units[index] for index in (sample, 2)]
        shares = np.maximum([self.rarer[index] for index in (sample, 2)], 0)
        pooled = max(float(np.average(shares, weights=units[::-1])), min(units))
        variance = _binomial(pooled) * sum(units) + sample * self.spread**2
        chance = -NormalDist().inv_cdf(self.chance / 2) * math.sqrt(variance) / pooled
        tolerance = max(ratio_tolerance(pooled), 0 if self.replicas else UNKNOWN_NOISE * chance)
        return 2 / 3 * _symmetric(pooled) * math.hypot(tolerance, chance)

    @property
    def _units(self) -> Three[float]:
        """The share that one effective event of the rarer outcome stands for."""
        units, outcome = [], int(not self.of_failing)
        for weights, squares in self.sums:
            weights, squares = weights / weights.sum(), squares / weights.sum() ** 2
            typical = squares.sum()
            prior = _PRIOR_EVENTS * typical
            units.append((squares[outcome] + prior * typical) / (max(weights[outcome], 0) + prior))
        return Three(*map(float, units))

    def _over_data(self, share: float) -> float:
        return share / self.rarer.data if self.rarer.data > 0 else math.nan


def _binomial(share: float) -> float:
    return share * max(1 - share, 0.5)


def _symmetric(share: float) -> float:
    """The power 2/3 of a Poisson count is close to normal, even for a few events."""
    return float(max(share, 0) ** (2 / 3))
