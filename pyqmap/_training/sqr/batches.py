"""Where training takes its rows from: fixed samples, or a simulator."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.copies import neighbour_groups
from pyqmap._training.learner import Floats, Place, Sample, over_all_rows
from pyqmap._weighted import effective_rows

Sampler = Callable[[int, np.random.Generator], Sample]

_HELD_OUT_SHARE = 0.1
_SET_ASIDE = 20_000  # at most, of each sample: to hold out, or to choose scales from


class Batch(NamedTuple):
    features: Floats
    values: Floats
    weights: Floats
    sample: NDArray[np.intp]  # which sample each row is from

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        sizes = [len(sample.values) for sample in samples]
        return cls(
            np.ascontiguousarray(np.concatenate([sample.features for sample in samples])),
            np.concatenate([sample.values for sample in samples]),
            np.concatenate([sample.weights for sample in samples]),
            np.repeat(np.arange(len(samples)), sizes),
        )

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Self:
        features, values, weights, sample = self
        return type(self)(features[rows], values[rows], weights[rows], sample[rows])


class Supply(NamedTuple):
    batches: Iterator[Batch]  # without end
    held_out: Batch
    pilot: Batch  # rows of every sample, from which to choose ramps and scales
    sizes: Floats  # of each sample: the number of unweighted rows that would say as much


def from_samples(samples: Sequence[Sample], batch_size: int, rng: np.random.Generator) -> Supply:
    rows = Batch.of(samples)
    training, held_out, pilot = [], [], []
    for index, sample in enumerate(samples):
        # Near copies of a row stay together, lest a network be praised for learning them by heart.
        places = rng.permutation(constants.GROUPS)[neighbour_groups(sample.features)]
        own = np.flatnonzero(rows.sample == index)[np.argsort(places, kind="stable")]
        cut = min(math.ceil(_HELD_OUT_SHARE * len(own)), _SET_ASIDE)
        held_out.append(own[:cut])
        training.append(own[cut:])
        pilot.append(own[-_SET_ASIDE:])
    gains = [sample.whole.gain if sample.whole else 1 for sample in samples]
    return Supply(
        _slices(samples, batch_size, rng)
        if samples[0].whole
        else _epochs(rows, np.concatenate(training), batch_size, rng),
        rows.take(np.concatenate(held_out)),
        rows.take(np.concatenate(pilot)),
        np.array([effective_rows(sample.weights) for sample in samples]) * gains,
    )


def from_sampler(sampler: Sampler, batch_size: int, rng: np.random.Generator) -> Supply:
    def draw(size: int) -> Batch:
        return Batch.of([sampler(size, rng)])

    batches = iter(lambda: draw(batch_size), None)
    return Supply(batches, draw(_SET_ASIDE), draw(_SET_ASIDE), np.ones(1))


def _epochs(
    rows: Batch, usable: NDArray[np.intp], batch_size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    size = min(batch_size, len(usable))
    while True:
        rng.shuffle(usable)
        for start in range(0, len(usable) - size + 1, size):
            yield rows.take(usable[start : start + size])


def _slices(
    samples: Sequence[Sample], batch_size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Each pass fetches the next random slice of a large sample, as large as its pilot."""
    seed = int(rng.integers(2**63))
    for number in count():
        sliced = [s.then(partial(_slice, seed, number, s.whole.factor)) for s in samples if s.whole]
        found = over_all_rows(sliced, lambda _, rows: [[rows]])
        rows = Batch.of(
            [Sample.joined(own[0]) if own else s for own, s in zip(found, samples, strict=True)]
        )
        size = len(rows.values)
        yield from islice(
            _epochs(rows, np.arange(size), batch_size, rng), max(size // batch_size, 1)
        )


def _slice(seed: int, number: int, factor: float, rows: Sample, place: Place) -> Sample:
    draws = np.random.default_rng([seed, *place]).random(len(rows.values))
    return rows.select((draws * factor - number) % factor < 1)
