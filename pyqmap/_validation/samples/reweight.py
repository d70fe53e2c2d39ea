"""Give simulation the data's distribution of the controls.

A map corrects the targets at fixed controls. So even a perfect one leaves the two samples
different, until their controls are distributed alike.

Raking (iterative proportional fitting) makes the histogram of each control agree. That is all it
takes for independent controls. Trees then learn the dependence between controls, and since that
disturbs the histograms a little, raking follows again.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._usable import MIN_ROWS
from pyqmap._validation.samples.bins import (
    bin_weights,
    bins_of,
    discrete_values,
    equal_weight_ends,
    places_among,
)
from pyqmap._validation.samples.log_odds import log_density_ratio
from pyqmap._validation.samples.subsets import folds, spaced_rows
from pyqmap._validation.samples.table import Integers, WeightedTable
from pyqmap._weighted import Numbers, Weighted, effective_rows, weighted_quantiles

# Where simulation is sparser than this, the data is weighted down instead. Otherwise a few
# simulated events would stand for a whole region, and their noise would hide any fault.
MAX_FACTOR = 10.0

_SWEEPS = 3  # over all variables, in one raking
_FEWEST_IN_BIN = 20  # effective events
_ROUNDS = 2  # of trees: the first stops early, and the second learns what it left
_FEW_NEGATIVE = 0.02  # of the total weight. Fewer negative weights bias no comparison.

Variable = Sequence[Numbers]  # its values in simulation and in data


def balance(
    sim: WeightedTable, data: WeightedTable, controls: Sequence[str]
) -> tuple[Numbers, Numbers]:
    """Factors for the weights of `sim` and of `data` that make their controls agree.

    A row outside the range that both samples cover gets 0.
    """
    if not controls:
        return np.ones(len(sim)), np.ones(len(data))
    inside = _in_common_range((sim, data), controls)
    sim, data = sim.times(inside[0].astype(float)), data.times(inside[1].astype(float))
    learn = _crossed_factors if _is_worth_crossing(sim) else _factors
    sim_factors, data_factors = learn(sim, data, controls)
    sim, data = sim.times(sim_factors), data.times(data_factors)
    if min(effective_rows(sim.weights), effective_rows(data.weights)) < 2:
        raise ValueError(
            f"hardly any events of sim and data share values of the controls {list(controls)}, "
            "or their weights cancel; check the selections, or use more events"
        )
    return sim_factors * inside[0], data_factors * inside[1]


def _factors(
    sim: WeightedTable, data: WeightedTable, controls: Sequence[str]
) -> tuple[Numbers, Numbers]:
    variables = [[sim.columns[name], data.columns[name]] for name in controls]
    ratio = _DensityRatio(sim, data)
    ratio.rake(variables)
    for _ in range(_ROUNDS):
        ratio.learn(controls)
        ratio.rake(variables)
    return ratio.factors()


def _crossed_factors(
    sim: WeightedTable, data: WeightedTable, controls: Sequence[str]
) -> tuple[Numbers, Numbers]:
    """Each half of the simulation gets the factors that were learnt from the other half.

    A negative weight lowers the simulation's density where it lies, and so would raise its own
    factor. Negative events would then outweigh the positive ones that they are meant to cancel.
    """
    is_first = folds(len(sim), 2) == 0
    of_first, of_second = (
        _factors(sim.times(half.astype(float)), data, controls) for half in (is_first, ~is_first)
    )
    return np.where(is_first, of_second[0], of_first[0]), (of_first[1] + of_second[1]) / 2


def _is_worth_crossing(sim: WeightedTable) -> bool:
    """Whether negative weights matter, and each half has enough events to learn from."""
    negative = -np.minimum(sim.weights, 0).sum()
    if negative <= _FEW_NEGATIVE * sim.weights.sum():
        return False
    is_first = folds(len(sim), 2) == 0
    return all(effective_rows(sim.weights[own]) >= _FEWEST_IN_BIN for own in (is_first, ~is_first))


def raked(
    sim: WeightedTable, data: WeightedTable, variables: Sequence[Variable]
) -> tuple[WeightedTable, WeightedTable]:
    """The samples, reweighted so that their histograms of each variable agree."""
    ratio = _DensityRatio(sim, data)
    ratio.rake(variables)
    return ratio.samples()


class _DensityRatio:
    """An estimate of the data's density over the simulation's, at each row of both."""

    def __init__(self, sim: WeightedTable, data: WeightedTable) -> None:
        self._samples = [
            WeightedTable(s.columns, s.weights / (abs(s.weights.sum()) or 1)) for s in (sim, data)
        ]
        self._values = [np.ones(len(sim)), np.ones(len(data))]

    def factors(self) -> tuple[Numbers, Numbers]:
        """The simulation gets the ratio up to MAX_FACTOR, and the data is divided by the rest."""
        return np.minimum(self._values[0], MAX_FACTOR), np.minimum(1, MAX_FACTOR / self._values[1])

    def samples(self) -> tuple[WeightedTable, WeightedTable]:
        sim, data = map(WeightedTable.times, self._samples, self.factors())
        return sim, data

    def learn(self, controls: Sequence[str]) -> None:
        """Multiply the ratio by what trees find of the remaining difference."""
        score = log_density_ratio(*self.samples(), controls)
        for values, sample in zip(self._values, self._samples, strict=True):
            values *= np.exp(score(sample))

    def rake(self, variables: Sequence[Variable]) -> None:
        partitions = self._partitions(variables)
        for _ in range(_SWEEPS):
            for bins, size in partitions:
                self._match_histograms(bins, size)

    def _match_histograms(self, bins: Sequence[Integers], size: int) -> None:
        """Multiply the ratio in each bin by the data's weight there over the simulation's."""
        sim, data = (
            bin_weights(b, s.weights, size) for b, s in zip(bins, self.samples(), strict=True)
        )
        # Adding the error to both damps the step where events are few or their weights cancel.
        error = np.sqrt(sim.squares + data.squares)
        wanted, present = (np.maximum(sums.weights, 0) + error for sums in (data, sim))
        step = np.divide(wanted, present, out=np.ones(size), where=error > 0)
        for values, rows in zip(self._values, bins, strict=True):
            values *= step[rows]

    def _partitions(self, variables: Sequence[Variable]) -> list[tuple[list[Integers], int]]:
        """For each histogram that is to be matched, every row's bin and the number of bins."""
        both = [sample.weights for sample in self.samples()]
        events = min(map(effective_rows, both))
        n_bins = int(np.clip(math.sqrt(events) / 3, 2, 256))
        # A target that follows a control has its tails at the control's ends. So the first and
        # last bins are halved again and again, while they hold enough events.
        outer = 0.5 ** np.arange(1, 8) / n_bins
        outer = outer[outer * events >= _FEWEST_IN_BIN]
        few = [spaced_rows(len(weights), 50_000) for weights in both]
        sizes = [np.abs(weights[rows]) for weights, rows in zip(both, few, strict=True)]
        pooled = np.concatenate([size / (size.sum() or 1) for size in sizes])
        partitions: list[tuple[list[Integers], int]] = []
        for variable in variables:
            values = np.concatenate([v[rows] for v, rows in zip(variable, few, strict=True)])
            further = weighted_quantiles(values, pooled, np.append(outer, 1 - outer))
            ends = np.union1d(equal_weight_ends(Weighted(values, pooled), n_bins), further)
            partitions.append(([bins_of(v, ends) for v in variable], len(ends) + 1))
            # Neighbouring modules or labels need not be alike, so each common one is matched too.
            distinct, rows = discrete_values(np.concatenate(variable))
            if len(distinct) > n_bins and len(common := distinct[rows >= 2 * _FEWEST_IN_BIN]):
                partitions.append(([places_among(common, v) for v in variable], len(common) + 1))
        return partitions


def _in_common_range(
    samples: Sequence[WeightedTable], controls: Sequence[str]
) -> list[NDArray[np.bool_]]:
    """For each sample, the rows whose controls all lie in the range that both samples cover."""
    inside = [np.ones(len(sample), bool) for sample in samples]
    for name in controls:
        columns = [sample.columns[name] for sample in samples]
        low, high = max(map(np.min, columns)), min(map(np.max, columns))
        if low > high:
            sim, data = (f"{column.min():g} to {column.max():g}" for column in columns)
            raise ValueError(
                f"the control {name!r} runs from {sim} in sim and from {data} in data, which do "
                "not overlap; check its units and the selections"
            )
        for rows, column in zip(inside, columns, strict=True):
            within = (column >= low) & (column <= high)
            if (~within).sum() >= MIN_ROWS:  # a few lie beyond the other's extreme by chance
                rows &= within
    return inside
