"""The rows of a fit, in chunks, and passes over them.

The fit meets its rows through `Pool.total` and `Pool.gather` alone. Each applies a function to
every chunk, and that function depends on nothing but the chunk and the model so far.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.bins import Codes, bin_codes
from pyqmap._training.copies import neighbour_groups
from pyqmap._training.jobs import thread_map
from pyqmap._training.learner import Floats, Run, Sample
from pyqmap._training.weights import counting

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows of one sample."""

    side: int  # 0 for the simulation or a lone sample, and 1 for the data
    features: Floats  # [row, input]
    bins: Codes  # [input, row]
    values: Floats
    weights: Floats  # signed; a sample's add up to its effective number of rows
    groups: NDArray[np.uint16]  # near copies of a row share its group
    _memos: WeakKeyDictionary[object, Any] = field(default_factory=WeakKeyDictionary)

    def __len__(self) -> int:
        return len(self.values)

    def memo(self, owner: object, compute: Callable[[Self], Result]) -> Result:
        """`compute(self)`, remembered for as long as `owner` lives."""
        if owner not in self._memos:
            self._memos[owner] = compute(self)
        return self._memos[owner]  # type: ignore[no-any-return]

    def select(self, rows: NDArray[np.intp]) -> "Chunk":
        by_row = self.values[rows], self.weights[rows], self.groups[rows]
        return Chunk(self.side, self.features[rows], self.bins.take(rows, axis=1), *by_row)


@dataclass
class Progress:
    run: Run
    done: float = 0.0  # a rough fraction

    def report(self) -> None:
        """Raises once the fit is abandoned."""
        self.run.report(self.done)


class Pool:
    """One sample's rows, or the simulation's and the data's."""

    def __init__(
        self, samples: Sequence[Sample], thresholds: Sequence[Floats], progress: Progress
    ) -> None:
        self.progress = progress
        self.sides = len(samples)
        self._chunks = [
            chunk
            for side, sample in enumerate(samples)
            for chunk in _chunks_of(sample, side, thresholds)
        ]
        # Each sample's effective number of rows.
        self.sizes, unsigned = self.total(lambda c: [c.weights.sum(), np.abs(c.weights).sum()])
        self._net_shares = self.sizes / unsigned

    def positive_weights(self, chunk: Chunk) -> Floats:
        """The sizes of the weights, with each sample's signed total. Curvatures need these."""
        return np.asarray(np.abs(chunk.weights) * self._net_shares[chunk.side])

    def gather(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """One pass: the function's result on each chunk, in order."""
        return [result for _, result in self._each(function)]

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Floats]:
        """One pass: each of the function's arrays, added up over chunks, as `[side, ...]`."""
        totals: list[Floats] = []
        for side, arrays in self._each(function):
            totals = totals or [np.zeros((self.sides, *np.shape(array))) for array in arrays]
            for total, array in zip(totals, arrays, strict=True):
                total[side] += array
        return totals

    def _each(self, function: Callable[[Chunk], Result]) -> Iterator[tuple[int, Result]]:
        def on_chunk(chunk: Chunk) -> tuple[int, Result]:
            self.progress.report()
            return chunk.side, function(chunk)

        useful = sum(map(len, self._chunks)) // constants.CHUNK_ROWS + 1
        threads = min(self.progress.run.threads, useful)
        return thread_map(on_chunk, self._chunks, threads)


def _chunks_of(sample: Sample, side: int, thresholds: Sequence[Floats]) -> list[Chunk]:
    size = len(sample.values)
    weights, groups = counting(sample.weights), neighbour_groups(sample.features)
    count = -(-size // constants.CHUNK_ROWS)
    chunks = []
    for index in range(count):
        rows = slice(index * size // count, (index + 1) * size // count)
        features = sample.features[rows]
        by_row = sample.values[rows], weights[rows], groups[rows]
        chunks.append(Chunk(side, features, bin_codes(features, thresholds), *by_row))
    return chunks
