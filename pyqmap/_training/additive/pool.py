"""The rows of a fit, in chunks, and passes over them.

The additive model meets its rows through `total` and `gather` alone. Each applies a function to
every chunk, and that function depends on nothing but the chunk and the model so far. A `Pool`
keeps its chunks, with all that was computed on them. `AllRows` makes them anew in each pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.learner import Sources
from pyqmap._training.rows.bins import Codes, bin_codes
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import in_chunks, over_all_rows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import streamed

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

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows alone, without the memos."""
        return Chunk, (self.side, self.features, self.bins, self.values, self.weights, self.groups)

    def memo(self, owner: object, compute: Callable[[Self], Result]) -> Result:
        """`compute(self)`, remembered for as long as `owner` lives."""
        result = self._memos.get(owner)
        if result is None:
            result = self._memos[owner] = compute(self)
        return result

    def as_if_of(self, side: int) -> "Chunk":
        """The same rows as those of another sample, without the memos."""
        return Chunk(side, self.features, self.bins, self.values, self.weights, self.groups)

    def select(self, rows: NDArray[np.intp]) -> "Chunk":
        by_row = self.values[rows], self.weights[rows], self.groups[rows]
        return Chunk(self.side, self.features[rows], self.bins.take(rows, axis=1), *by_row)


class Chunker(NamedTuple):
    """Makes a chunk of some rows of a sample: it bins their inputs and scales their weights."""

    thresholds: Sequence[Floats]  # of each input's bins
    scales: Floats  # of each sample's weights
    new_values: Callable[[Chunk], Floats] | None = None

    def __call__(self, side: int, rows: StageRows) -> Chunk:
        bins, weights = bin_codes(rows.features, self.thresholds), rows.weights * self.scales[side]
        chunk = Chunk(side, rows.features, bins, rows.values, weights, rows.groups)
        return replace(chunk, values=self.new_values(chunk)) if self.new_values else chunk


class Pool:
    """Rows in memory: of one sample, or of the simulation and the data."""

    unseen = 0.0

    def __init__(self, samples: Sequence[StageRows], chunker: Chunker, run: Run) -> None:
        self.sides, self.chunker, self.run = len(samples), chunker, run
        self._is_large = sum(map(len, samples)) >= constants.CHUNK_ROWS
        pieces = [(side, rows) for side, own in enumerate(samples) for rows in in_chunks(own)]
        self._chunks = list(self._map(lambda piece: chunker(*piece), pieces))
        self.sizes = chunker.scales * [sample.weights.sum() for sample in samples]
        self._ordered: dict[int, Floats] = {}
        self._unsigned = chunker.scales * [np.abs(sample.weights).sum() for sample in samples]

    @classmethod
    def of(cls, samples: Sequence[StageRows], thresholds: Sequence[Floats], run: Run) -> Self:
        """A pool whose weights add up to each sample's effective number of rows, its `sizes`."""
        scales = np.array([own.weights.sum() / np.square(own.weights).sum() for own in samples])
        return cls(samples, Chunker(thresholds, scales), run)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a function that is sent to a cluster must not hold on to a pool")

    def positive_weights(self, chunk: Chunk) -> Floats:
        """`|weight|`, scaled to add up to each sample's signed total. Curvatures need these."""
        net_share = self.sizes[chunk.side] / self._unsigned[chunk.side]
        return np.asarray(np.abs(chunk.weights) * net_share)

    def in_order(self, feature: int) -> Floats:
        """Every row's value of an input, sorted."""
        if feature not in self._ordered:
            columns = [chunk.features[:, feature] for chunk in self._chunks]
            self._ordered[feature] = np.sort(np.concatenate(columns))
        return self._ordered[feature]

    def gather(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """One pass: the function's result on each chunk, in order."""
        return list(self._each(function))

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Floats]:
        """One pass: each of the function's arrays, added up over chunks, as `[side, ...]`."""
        totals: list[Floats] = []
        for chunk, arrays in zip(self._chunks, self._each(function), strict=True):
            totals = totals or [np.zeros((self.sides, *np.shape(array))) for array in arrays]
            for total, array in zip(totals, arrays, strict=True):
                total[chunk.side] += array
        return totals

    def _each(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        def on_chunk(chunk: Chunk) -> Result:
            self.run.report()
            return function(chunk)

        return self._map(on_chunk, self._chunks)

    def _map(self, function: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        """Starting a thread would take longer than a pass over a few rows."""
        return streamed(function, items) if self._is_large else map(function, items)


class AllRows:
    """Every row of the sources, in the terms of a pool that holds some of them.

    The pool's curvatures stand for those of all rows, which changes the length of a Newton step
    and not where the steps end. So all rows together get the weight of the pool. The dispersion,
    which is measured from the scores, then falls with their number, and the priors give way.
    Where the pool is sparse, all rows may weigh more than its own do, by about `unseen`.
    """

    def __init__(self, sources: Sources, pool: Pool) -> None:
        self._sources, self._run = sources, pool.run
        self.sizes = np.array([own.size for own in sources])
        self.unseen = constants.UNSEEN_ROWS * max(1 - pool.sizes.sum() / self.sizes.sum(), 0)
        weights = [own.factor * own.pilot.weights.sum() for own in sources]
        self._chunker = pool.chunker._replace(scales=pool.sizes / weights)

    def gather(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """One pass: the function's result on each chunk. They all come here, so must be small."""
        found = self._sums(lambda chunk: [[function(chunk)]])
        return [result for (of_side,) in found for result in of_side]

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Floats]:
        found = self._sums(lambda chunk: list(function(chunk)))
        return [np.array(arrays, np.float64) for arrays in zip(*found, strict=True)]

    def _sums(self, function: Callable[[Chunk], list[Any]]) -> list[list[Any]]:
        chunker = self._chunker
        return over_all_rows(self._sources, lambda *rows: function(chunker(*rows)), self._run)


ChunkedRows = Pool | AllRows
