"""Weighted sums, which add up over the pieces of a sample, and the statistics that they give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.coverage import Uncovered
from pyqmap._usable import RowFilter
from pyqmap._validation.samples.table import Integers
from pyqmap._weighted import Numbers

_FEWEST_IN_BIN = 1.5  # effective rows
_SIGNIFICANT = 3.0  # standard errors


@dataclass(frozen=True)
class Moments:
    """In each bin, the sums of w, w v, w², w² v and w² v², for values v with weights w."""

    sums: Numbers  # (5, bins)

    @classmethod
    def of(
        cls, values: Numbers, weights: Numbers, bins: Integers | None = None, n_bins: int = 1
    ) -> "Moments":
        """Values that are not finite are left out. Without `bins`, all are in one."""
        weights, products = finite_terms(values, weights)
        terms = weights, products, weights * weights, weights * products, products * products
        if bins is None:
            return cls(np.array([[own.sum()] for own in terms]))
        return cls(np.array([np.bincount(bins, own, n_bins) for own in terms], np.float64))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums)

    @property
    def weights(self) -> Numbers:
        return np.asarray(self.sums[0])

    @property
    def means(self) -> Numbers:
        return means_of(self.sums[1], self.weights)

    @property
    def errors(self) -> Numbers:
        """Those of the means, from the limited number of rows."""
        return means_of(np.sqrt(self._squares_about(self.means)), self.weights)

    @property
    def has_several_rows(self) -> NDArray[np.bool_]:
        """Which bins do. One row cannot tell its bin's mean from its own scatter."""
        weights, _, squared_weights = self.sums[:3]
        return np.asarray((weights > 0) & (weights**2 > _FEWEST_IN_BIN * squared_weights))

    @property
    def whole(self) -> "Moments":
        """All bins as one."""
        return Moments(self.sums.sum(axis=1, keepdims=True))

    def spread_of_means(self) -> float:
        """The RMS distance of the bins' true means from the overall mean, by the bins' weights.

        The square of a bin's mean distance is too large by that mean's noise. The mean product of
        the distances of two different rows of the bin is not, so that is taken in its place. A
        result that chance could give is 0.
        """
        [mean] = self.whole.means
        weights, _, squared_weights = self.sums[:3]
        is_usable = self.has_several_rows
        if is_usable.sum() < 2 or math.isnan(mean):
            return 0.0
        totals = (self.sums[1] - mean * weights)[is_usable]
        squares = self._squares_about(mean)[is_usable]
        pairs = (weights**2 - squared_weights)[is_usable]
        shares = weights[is_usable] / weights[is_usable].sum()
        variance = np.sum(shares * (totals**2 - squares) / pairs)
        noise = math.sqrt(2) * math.hypot(*(shares * squares / pairs))
        return math.sqrt(variance) if variance > _SIGNIFICANT * noise else 0.0

    def _squares_about(self, centres: Numbers | float) -> Numbers:
        """The sums of w² (v - centre)²."""
        plain, linear, square = self.sums[2:]
        return np.asarray(np.maximum(square - 2 * centres * linear + centres**2 * plain, 0))


def finite_terms(values: Numbers, weights: Numbers) -> tuple[Numbers, Numbers]:
    """The weights, and the weights times the values. Both are 0 where a value is not finite."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values, weights = np.where(is_finite, values, 0), np.where(is_finite, weights, 0)
    return weights, weights * values


def means_of(totals: Numbers, weights: Numbers) -> Numbers:
    """NaN unless the weight is positive."""
    return np.asarray(totals / np.where(weights > 0, weights, np.nan))


@dataclass(frozen=True)
class ImpactSums:
    """All that the impact report needs of some rows. Lists of maps are in `members_of`'s order."""

    row_filter: RowFilter
    events: int
    is_jagged: bool  # whether the rows are objects
    used: int
    weight: float
    weight_size: float  # the sum of the weights' absolute values
    uncovered: Uncovered
    uncovered_weight: float
    # By name. Bin 0 is before the correction, and a bin for each map follows.
    cuts: Mapping[str, Moments]
    columns: Mapping[str, Moments]
    by_event: Mapping[str, bool]  # by its label, whether a function took events' weights
    # By target and input: the map's shift in that input's bins.
    shifts: Mapping[tuple[str, str], Moments]
    # The same for the other maps, as the sums of w and of w v: (maps, 2, bins).
    other_shifts: Mapping[tuple[str, str], Numbers]

    def __add__(self, other: "ImpactSums") -> "ImpactSums":
        names = [own.name for own in fields(self)]
        return ImpactSums(*(_added(getattr(self, name), getattr(other, name)) for name in names))


def _added(first: Any, second: Any) -> Any:
    if isinstance(first, Mapping):
        return {key: _added(first[key], second[key]) for key in first}
    if isinstance(first, bool):
        return first or second
    return first + second
