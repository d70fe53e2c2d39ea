"""Give simulation the data's distribution of the controls.

A map corrects the targets at fixed controls. So even a perfect one leaves the two samples
different, until their controls are distributed alike.

Trees estimate the ratio of the densities, with its dependence on several controls at once. Raking
(iterative proportional fitting) then makes the histogram of each control agree.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.binning import bins_of, cuts
from pyqmap._validation.classify import log_density_ratio
from pyqmap._validation.samples import MIN_EVENTS, Sample
from pyqmap._validation.statistics import Floats, Weighted, bin_sums, effective_size, thinned

# Where simulation is sparser than this, the data is weighted down instead. Otherwise a few
# simulated events would stand for a whole region, and their noise would hide any fault.
MAX_FACTOR = 10.0

_SWEEPS = 4


def balance(sim: Sample, data: Sample, controls: Sequence[str]) -> tuple[Floats, Floats]:
    """A factor for the weight of each row of simulation, and of data."""
    samples = sim, data
    if not controls:
        return np.ones(len(sim)), np.ones(len(data))
    inside = _in_common_range(samples, controls)
    score = log_density_ratio(sim, data, controls)
    weights = [s.weights * rows / s.weights.sum() for s, rows in zip(samples, inside, strict=True)]
    odds = [np.exp(score(sample)) for sample in samples]
    events = min(effective_size(w * f) for w, f in zip(weights, _factors(odds), strict=True))
    n_bins = int(np.clip(math.sqrt(events) / 3, 1, 256))
    variables = [[sample.columns[name] for sample in samples] for name in controls]
    partitions = [_partition(variable, weights, odds, n_bins) for variable in variables]
    for bins, size in partitions * _SWEEPS:
        _rake(odds, weights, bins, size)
    sim_factors, data_factors = (f * rows for f, rows in zip(_factors(odds), inside, strict=True))
    if (
        min(effective_size(sim.weights * sim_factors), effective_size(data.weights * data_factors))
        < 2
    ):
        raise ValueError(
            f"hardly any events of sim and data share values of the controls {list(controls)}, "
            "or their weights cancel; check the selections, or use more events"
        )
    return sim_factors, data_factors


def _in_common_range(samples: Sequence[Sample], controls: Sequence[str]) -> list[NDArray[np.bool_]]:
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
            if (~within).sum() >= MIN_EVENTS:  # a few lie beyond the other's extreme by chance
                rows &= within
    return inside


def _factors(odds: list[Floats]) -> tuple[Floats, Floats]:
    return np.minimum(odds[0], MAX_FACTOR), np.minimum(1, MAX_FACTOR / odds[1])


def _partition(
    variable: list[Floats], weights: list[Floats], odds: list[Floats], n_bins: int
) -> tuple[list[NDArray[np.uint16]], int]:
    """Each row's bin, and the number of bins. Each holds enough rows of both samples."""
    pieces = []
    for values, weight, factor in zip(variable, weights, _factors(odds), strict=True):
        rows = thinned(len(values), 100_000)
        pieces.append((values[rows], weight[rows] * factor[rows] * len(values) / len(values[rows])))
    lower_ends = cuts(Weighted(*map(np.concatenate, zip(*pieces, strict=True))), n_bins)
    return [bins_of(values, lower_ends) for values in variable], len(lower_ends) + 1


def _rake(
    odds: list[Floats], weights: list[Floats], bins: list[NDArray[np.uint16]], size: int
) -> None:
    """Scale the odds in each bin so that both samples have nearly the same weight in it."""
    sim, data = (
        bin_sums(b, w * f, size) for b, w, f in zip(bins, weights, _factors(odds), strict=True)
    )
    # Adding the error to both damps the step where events are few or their weights cancel.
    error = np.sqrt(sim.squares + data.squares)
    wanted, present = (np.maximum(sums.weights, 0) + error for sums in (data, sim))
    ratio = np.divide(wanted, present, out=np.ones(size), where=error > 0)
    for values, rows in zip(odds, bins, strict=True):
        values *= ratio[rows]
