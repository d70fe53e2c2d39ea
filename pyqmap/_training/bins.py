"""Cut each feature into bins once, for every model of a stage.

Trees are grown on bin numbers, so they cannot depend on units, and all of a stage's thresholds
on a feature come from one short list, which is what the fast kernel needs.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest, Missing
from pyqmap._training.learner import Floats

_MAX_SORTED = 500_000  # rows that place the thresholds


@dataclass(frozen=True)
class Bins:
    """A feature's value is in bin `b` if it is above exactly `b` of its thresholds."""

    thresholds: tuple[Floats, ...]
    codes: NDArray[np.uint16]  # (m, n): each row's bin

    @classmethod
    def of(cls, features: Floats, max_bins: int) -> "Bins":
        stride = 1 + len(features) // _MAX_SORTED
        thresholds = tuple(_thresholds(column[::stride], max_bins) for column in features.T)
        codes = np.empty(features.T.shape, np.uint16)
        for row, cuts, column in zip(codes, thresholds, features.T, strict=True):
            row[:] = np.searchsorted(cuts, column)
        return cls(thresholds, codes)

    @property
    def can_split(self) -> bool:
        return any(map(len, self.thresholds))

    def in_raw_units(self, forest: Forest) -> Forest:
        """A forest that was grown on the codes, for the features themselves."""
        first = np.cumsum([0, *map(len, self.thresholds)])
        flat = np.concatenate([np.empty(0), *self.thresholds])
        threshold = flat[first[forest.feature] + forest.threshold.astype(np.int64)]
        missing = np.full_like(forest.missing, Missing.AS_ZERO)
        return replace(forest, threshold=threshold, missing=missing)


def _thresholds(values: Floats, max_bins: int) -> Floats:
    """Midpoints between values: most at equal counts, and some at equal distances for the tails."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > max_bins:
        ranks = np.cumsum(counts)[:-1] / len(values)
        # No gap counts for much, so a sentinel or an outlier gets one threshold and not most.
        gaps = np.diff(distinct)
        gaps = np.minimum(gaps, np.quantile(gaps, 1 - min(20 / len(gaps), 0.05)))
        marks = 0.7 * ranks + 0.3 * np.cumsum(gaps) / gaps.sum()
        places = np.searchsorted(marks, np.arange(1, max_bins) / max_bins)
        below = np.unique(np.minimum(places, below[-1]))
    low, high = distinct[below], distinct[below + 1]
    middle = low + (high - low) / 2
    return np.where(middle < high, middle, low)
