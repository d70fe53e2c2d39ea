"""What a learner is given and what it returns. It never sees an atom, a step or a table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Sample:
    """Finite rows of one stage, in the user's units."""

    features: Floats  # (n, m): the controls, then the earlier targets; m may be 0
    values: Floats  # (n,)
    weights: Floats  # (n,): signed, never zero, of order 1, with a positive total
    support: tuple[float, float] = (-math.inf, math.inf)  # mapping clips the quantiles to this
    on_grid: bool = False  # whether the values were on a grid, and are spread over its steps

    def select(self, rows: NDArray[np.bool_] | slice) -> Self:
        return replace(
            self, features=self.features[rows], values=self.values[rows], weights=self.weights[rows]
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


class Shares(NamedTuple):
    """For each sample, the probability that a value is 1 and not 0."""

    parts: Sequence[Part]
    sums: Sequence[Sum]


class Learner(ABC):
    """Fits one sample, or simulation and data together. It must pickle, to reach an executor."""

    @abstractmethod
    def _quantiles(self, samples: Sequence[Sample], alphas: Floats, run: Run) -> Quantiles:
        """Fit the quantiles of samples whose values are not constant."""

    @abstractmethod
    def _shares(self, samples: Sequence[Sample], run: Run) -> Shares:
        """Fit the shares of samples whose values hold both 0 and 1."""

    @abstractmethod
    def _provenance(self) -> dict[str, Any]:
        """The learner's name, parameters and library version, ready for JSON."""
