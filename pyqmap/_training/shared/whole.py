"""Passes over all rows of large samples, in the terms of the pool that holds their pilots.

The pilots' curvatures stand for those of all rows, which changes the length of a Newton step and
not where the steps end. So all rows together get the weight of their pilot. The dispersion, which
is measured from the scores, then falls with their number, and the priors give way accordingly.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.bins import bin_codes, is_continuous
from pyqmap._training.fingerprint import row_hashes
from pyqmap._training.learner import Floats, Sample, over_all_rows
from pyqmap._training.shared.pool import Chunk, Pool


class Chunker(NamedTuple):
    thresholds: Sequence[Floats]
    scales: Sequence[float]  # of each sample's weights
    tells_copies: bool  # whether rows with equal inputs are copies of one event

    def __call__(self, side: int, sample: Sample) -> Chunk:
        columns: list[Any] = [*sample.features.T]
        if not self.tells_copies:
            columns = [np.arange(len(sample.values)), sample.values]
        groups = (row_hashes(columns) % np.uint64(constants.GROUPS)).astype(np.uint16)
        bins, weights = (
            bin_codes(sample.features, self.thresholds),
            sample.weights * self.scales[side],
        )
        return Chunk(side, sample.features, bins, sample.values, weights, groups)


class WholePool:
    """Its `total` is that of a `Pool`, for a function that can be pickled."""

    def __init__(self, pool: Pool, samples: Sequence[Sample], thresholds: Sequence[Floats]) -> None:
        self._samples = samples
        self.factors = factors = np.array(
            [sample.whole.factor for sample in samples if sample.whole]
        )
        self.sizes = pool.sizes * [
            s.whole.gain for s in samples if s.whole
        ]  # the effective numbers of rows
        scales = pool.sizes / [sample.weights.sum() for sample in samples] / factors
        first = samples[0].features[: constants.CHUNK_ROWS]
        self.chunker = Chunker(thresholds, scales.tolist(), any(map(is_continuous, first.T)))

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Floats]:
        chunker = self.chunker
        by_side = over_all_rows(
            self._samples, lambda side, rows: list(function(chunker(side, rows)))
        )
        return [np.array(arrays, np.float64) for arrays in zip(*by_side, strict=True)]

    def within(self, windows: Sequence[tuple[int, float, float]]) -> list[list[Chunk]]:
        """For each input and interval `(low, high]`, each sample's rows there. They must be few."""

        def inside(side: int, rows: Sample) -> list[Any]:
            columns = rows.features.T
            return [[rows.select((a < columns[i]) & (columns[i] <= b))] for i, a, b in windows]

        by_window = zip(*over_all_rows(self._samples, inside), strict=True) if windows else ()
        return [[self.chunker(s, Sample.joined(own)) for s, own in enumerate(w)] for w in by_window]
