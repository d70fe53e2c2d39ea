"""How uniform a sample's levels are in its own side's fitted CDF."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._validation.samples.bins import BinWeights, bin_weights, bins_of
from pyqmap._weighted import Weighted


@dataclass(frozen=True)
class Flatness:
    contents: BinWeights  # of the bins between the alphas
    gap: float  # the largest difference between an alpha and the share of events below it
    neighbours: float  # the correlation between the levels of one row and of the next


def flatness_of(levels: Weighted, alphas: Sequence[float]) -> Flatness:
    ends = np.asarray(alphas)
    contents = bin_weights(bins_of(levels.values, ends), levels.weights, len(ends) + 1)
    gap = np.abs(np.cumsum(contents.shares()[0])[:-1] - ends).max()
    centred = levels.values - levels.values.mean()
    neighbours = np.mean(centred[1:] * centred[:-1]) / (centred.var() or 1)
    return Flatness(contents, float(gap), float(neighbours))
