"""Where a network takes its rows from."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyqmap._shards import Sums
from pyqmap._training import constants
from pyqmap._training.rows.sample import Circles, Floats, StageRows, draws, is_held_out
from pyqmap._training.rows.source import RowSource, over_all_rows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side


class _Batchable(Protocol):
    @property
    def weights(self) -> Floats: ...

    def take(self, rows: NDArray[np.intp]) -> Self: ...


Prepared = TypeVar("Prepared", bound=_Batchable)


class Batch(NamedTuple):
    features: Floats
    values: Floats
    weights: Floats
    sample: NDArray[np.intp]  # which sample each row is from
    circles: Circles

    @classmethod
    def of(cls, samples: Sequence[StageRows]) -> Self:
        return cls(
            np.ascontiguousarray(np.concatenate([sample.features for sample in samples])),
            np.concatenate([sample.values for sample in samples]),
            np.concatenate([sample.weights for sample in samples]),
            np.repeat(np.arange(len(samples)), list(map(len, samples))),
            samples[0].circles,
        )

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Self:
        features, values, weights, sample, circles = self
        return type(self)(features[rows], values[rows], weights[rows], sample[rows], circles)


def training_rows(sources: Sequence[RowSource[StageRows]]) -> list[StageRows]:
    """Each pilot's rows that are not held out."""
    return side_by_side(lambda own: own.pilot.select(~is_held_out(own.pilot)), sources)


def held_out(sources: Sequence[RowSource[StageRows]]) -> list[StageRows]:
    """Up to `JUDGED_ROWS` of each pilot's held-out rows."""
    return [_first(own.pilot, is_held_out(own.pilot)) for own in sources]


def some_training_rows(sources: Sequence[RowSource[StageRows]]) -> list[StageRows]:
    """Up to `JUDGED_ROWS` of each pilot's training rows."""
    return [_first(own.pilot, ~is_held_out(own.pilot)) for own in sources]


def first_rows(sources: Sequence[RowSource[StageRows]]) -> list[StageRows]:
    """About `JUDGED_ROWS` of each pilot, in whole groups: enough to choose scales from."""
    limit = constants.JUDGED_ROWS * constants.GROUPS
    pilots = [own.pilot for own in sources]
    return side_by_side(lambda own: own.select(own.groups < limit / len(own)), pilots)


def batches(
    sources: Sequence[RowSource[StageRows]],
    prepare: Callable[[list[StageRows]], Prepared],
    batch_size: int,
    rng: np.random.Generator,
    run: Run,
) -> Iterator[Prepared]:
    """An endless series of random batches, which goes through all training rows again and again.

    They come from one slice of the rows after another, each as large as a pilot. Samples that
    their pilots hold are one slice, which is prepared once.
    """
    in_memory, factors = all(own.shards is None for own in sources), [own.factor for own in sources]
    for number in count():
        if not in_memory:
            found = over_all_rows(sources, partial(_slice, factors, number), run)
            rows = prepare([StageRows.joined(pieces) for (pieces,) in found])
        elif number == 0:
            rows = prepare(training_rows(sources))
        size = len(rows.weights)
        own_size = min(batch_size, size)
        order = rng.permutation(size)[: size - size % own_size]
        yield from map(rows.take, order.reshape(-1, own_size))


def cached_blocks(size: int) -> Iterator[slice]:
    """Slices that cover `size` rows, each so short that a network's values fit in the cache."""
    length = 2 * constants.BATCH_ROWS
    return (slice(first, first + length) for first in range(0, size or 1, length))


def _first(pilot: StageRows, is_wanted: NDArray[np.bool_]) -> StageRows:
    return pilot.select(np.flatnonzero(is_wanted)[: constants.JUDGED_ROWS])


def _slice(factors: Sequence[float], number: int, side: int, rows: StageRows) -> Sums:
    """The training rows of slice `number`: a random share `1 / factor` of the sample."""
    is_next = (draws(rows.ids, 2) * factors[side] - number) % factors[side] < 1
    return [[rows.select(is_next & ~rows.is_held)]]
