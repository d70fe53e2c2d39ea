"""What a learner is given and what it returns. It never sees an atom, a step or a table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Part, Side, Sum

Floats = NDArray[np.float64]


class Marks(NamedTuple):
    """Each training row's quantiles at the `marked_levels`."""

    first: Floats
    second: Floats
    middle: Floats  # where a search begins
    last_but_one: Floats
    last: Floats


def marked_levels(count: int) -> list[int]:
    return [0, min(1, count - 1), (count - 1) // 2, max(count - 2, 0), count - 1]


Place = tuple[int, int, int]  # a chunk's sample, part and number, from which its draws are seeded
Step = Callable[[Any, Place], Any]  # does to a chunk of rows what was done to the pilot


class Question(NamedTuple):
    """For one pass: sums over a sample's rows, after some steps."""

    side: int
    steps: tuple[Step, ...]
    function: Callable[["Sample"], list[Any]]

    def __call__(self, rows: Any, place: Place) -> list[Any]:
        for step in self.steps:
            if isinstance(rows := step(rows, place), Sample) and not len(rows.values):
                return []
        return self.function(rows)


Ask = Callable[[Sequence[Question]], list[list[Any]]]


@dataclass(frozen=True)
class Whole:
    """All rows of a large sample, of which memory holds a random pilot."""

    side: int
    factor: float  # their number and their total weight, over the pilot's
    gain: float  # their effective number, likewise
    steps: tuple[Step, ...]
    ask: Ask | None = None

    def then(self, step: Step) -> "Whole":
        return replace(self, steps=(*self.steps, step))


@dataclass(frozen=True)
class Sample:
    """Finite rows of one stage, in the user's units."""

    features: Floats  # (n, m): the controls, then the earlier targets; m may be 0
    values: Floats  # (n,)
    weights: Floats  # (n,): signed, never zero, of order 1, with a positive total
    support: tuple[float, float] = (-math.inf, math.inf)  # mapping clips the quantiles to this
    on_grid: bool = False  # whether the values were on a grid, and are spread over its steps
    whole: Whole | None = None  # if these rows are a pilot

    @staticmethod
    def joined(pieces: Sequence["Sample"]) -> "Sample":
        columns = zip(*((own.features, own.values, own.weights) for own in pieces), strict=True)
        features, values, weights = map(np.concatenate, columns)
        return replace(pieces[0], features=features, values=values, weights=weights)

    def then(self, step: Step) -> Self:
        """The same rows, with one more step for the whole sample."""
        return replace(self, whole=self.whole.then(step)) if self.whole else self

    def select(self, rows: NDArray[np.bool_] | slice) -> Self:
        return replace(
            self, features=self.features[rows], values=self.values[rows], weights=self.weights[rows]
        )


def over_all_rows(
    samples: Sequence[Sample], function: Callable[[int, Sample], list[Any]]
) -> list[list[Any]]:
    """For each pilot, `function(its number, rows)` summed over its whole sample, in one pass.

    The function and the steps may travel to a cluster, so they must not hold on to any rows.
    """
    wholes = [sample.whole for sample in samples if sample.whole]
    assert wholes[0].ask is not None
    return wholes[0].ask(
        [Question(w.side, w.steps, partial(function, n)) for n, w in enumerate(wholes)]
    )


@dataclass(frozen=True)
class Run:
    """How to train. The result may depend on `seed` alone."""

    seed: int
    threads: int
    report: Callable[[float], None]  # takes the fraction done; raises once the fit is abandoned


class Quantiles(NamedTuple):
    """Conditional quantiles. Each sequence but `parts` has an entry for each sample."""

    parts: Sequence[Part]
    sides: Sequence[Side]  # without shares, edges and tails
    marks: Sequence[Marks]
    marker: Callable[[int, Sample], Marks] | None = None  # for any rows of a large sample


class Shares(NamedTuple):
    """For each sample, the probability that a value is 1 and not 0."""

    parts: Sequence[Part]
    sums: Sequence[Sum]


class Learner(ABC):
    """Fits one sample, or simulation and data together. It must pickle, to reach an executor."""

    @property
    def _streams(self) -> bool:
        """Whether it takes its values from the `whole` of a sample that has one."""
        return True

    @abstractmethod
    def _quantiles(self, samples: Sequence[Sample], alphas: Floats, run: Run) -> Quantiles:
        """Fit the quantiles of samples whose values are not constant."""

    @abstractmethod
    def _shares(self, samples: Sequence[Sample], run: Run) -> Shares:
        """Fit the shares of samples whose values hold both 0 and 1."""

    @abstractmethod
    def _provenance(self) -> dict[str, Any]:
        """The learner's name, parameters and library version, ready for JSON."""
