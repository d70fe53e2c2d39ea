"""What a learner is given and what it returns. It never sees an atom or a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyqmap._model import Part, Side, Sum
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import RowSource
from pyqmap._training.running.run import Run

Sources = Sequence[RowSource[StageRows]]  # one sample, or the simulation and the data
_Drawn = TypeVar("_Drawn")
# Draws a replica from a fit's posterior. The replicas of a fit that has none are fitted anew.
Draw = Callable[[np.random.Generator], _Drawn]


class History(NamedTuple):
    """The mean pinball loss of held-out rows as training went on, in the target's units."""

    step: list[int]
    loss: list[float]


class QuantileFit(NamedTuple):
    """Conditional quantiles."""

    parts: Sequence[Part]
    sides: Sequence[Side]  # for each sample, without shares, edges and tails
    warning: str = ""  # for the user, about this target
    history: History | None = None
    draw: "Draw[QuantileFit] | None" = None


class ShareFit(NamedTuple):
    """For each sample, the probability that a value is 1 and not 0."""

    parts: Sequence[Part]
    sums: Sequence[Sum]
    draw: "Draw[ShareFit] | None" = None


class Learner(ABC):
    """Fits one sample, or simulation and data together. It must pickle, to reach an executor."""

    @property
    def _streams(self) -> bool:
        """Whether it reads all rows in passes. If not, its pilots must hold them."""
        return True

    @abstractmethod
    def _quantiles(self, sources: Sources, alphas: Floats, run: Run) -> QuantileFit:
        """Fit the quantiles of samples whose values are not constant."""

    @abstractmethod
    def _shares(self, sources: Sources, run: Run) -> ShareFit:
        """Fit the shares of samples whose values hold both 0 and 1."""

    @abstractmethod
    def _provenance(self) -> dict[str, Any]:
        """The learner's name, parameters and library version, ready for JSON."""
