"""The usable rows of the training tables."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.bins import is_continuous
from pyqmap._training.learner import Floats, Place, Whole
from pyqmap._training.weights import balanced, imbalance
from pyqmap._usable import MIN_ROWS, Columns, RowFilter, warn_of_losses
from pyqmap._weighted import effective_rows

MAX_VALUE = 1e100  # leaves room below the model's limit on leaves and coefficients


@dataclass(frozen=True)
class Rows:
    """One table's usable rows, in an order that looks random and depends on their values alone."""

    name: str  # the argument that held the table
    columns: Columns
    weights: Floats  # balanced over the controls, never zero, and of a mean size of 1
    is_too_few: bool  # whether uneven weights leave too few effective rows to fit anything
    whole: Whole | None = None  # if these rows are the pilot of a large sample

    def resampled(self, rng: np.random.Generator) -> Self:
        """A bootstrap replica.

        Rows are reweighted and not repeated, so that no row lies on both sides of a held-out
        split. Exponential factors (Rubin's Bayesian bootstrap) lose no rare value altogether.
        """
        weights = self.weights * rng.exponential(size=len(self.weights))
        if not weights.sum() > 0:
            raise ValueError(
                f"the weights of a replica of {self.name} have a total that is not positive; "
                "its negative weights cancel too much to bootstrap, so use more rows"
            )
        whole = self.whole and self.whole.then(partial(_resampled, int(rng.integers(2**63))))
        return replace(self, weights=weights, whole=whole)


def _resampled(seed: int, piece: tuple[Columns, Floats], place: Place) -> tuple[Columns, Floats]:
    columns, weights = piece
    return columns, weights * np.random.default_rng([seed, *place]).exponential(size=len(weights))


def usable_rows(
    tables: Mapping[str, tuple[Columns, Floats | None]], controls: Sequence[str], stacklevel: int
) -> list[Rows]:
    """Each table's rows that are finite and weigh something. Warns of lost and of dominant rows."""
    filters, kept, imbalances = [], [], []
    for name, (columns, weights) in tables.items():
        if weights is None:
            weights = np.ones(len(next(iter(columns.values()))))
        filters.append(RowFilter(name))
        rows = np.flatnonzero(filters[-1].usable(columns, weights))
        weights = filters[-1].checked_weights(weights[rows], "a fit")
        first, *later = (values[rows] for c, values in columns.items() if c not in controls)
        order = _shuffled([first, *(columns[c][rows] for c in controls), weights, *later])
        columns = {column: values[rows[order]] for column, values in columns.items()}
        check_magnitudes(name, columns)
        imbalances.append(imbalance(name, weights))
        kept.append(_reweighted(name, columns, weights[order], controls, bool(imbalances[-1])))
    warn_of_losses(filters, stacklevel + 1)
    for table, cause in zip(kept, imbalances, strict=True):
        if cause:
            effect = "can learn nothing from it" if table.is_too_few else "will be coarse"
            warnings.warn(f"{cause}, so the fit {effect}; check them", stacklevel=stacklevel + 1)
    return kept


def informative(tables: Sequence[Rows]) -> Sequence[Rows]:
    """The tables, or if one has too few rows the better one twice, which fits no correction."""
    if not any(table.is_too_few for table in tables):
        return tables
    return [max(tables, key=lambda table: effective_rows(table.weights))] * len(tables)


def common_ranges(
    tables: Mapping[str, Columns], controls: Sequence[str]
) -> tuple[tuple[float, float], ...]:
    """For each control, the range that every table covers."""
    ranges = []
    for control in controls:
        own = {n: (float(t[control].min()), float(t[control].max())) for n, t in tables.items()}
        low, high = max(r[0] for r in own.values()), min(r[1] for r in own.values())
        if low > high and np.float32(low) != np.float32(high):
            spans = " and ".join(f"{a:g} to {b:g} in {name}" for name, (a, b) in own.items())
            raise ValueError(
                f"the control {control!r} runs from {spans}, which do not overlap; "
                "check its units, or leave it out of x"
            )
        ranges.append((min(low, high), max(low, high)))
    return tuple(ranges)


def has_continuous_control(tables: Sequence[Rows], controls: Sequence[str]) -> bool:
    """Whether some control takes so many values that events rarely share a keyless draw."""
    return any(all(is_continuous(t.columns[c]) for t in tables) for c in controls)


def _shuffled(keys: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """The rows sorted by these keys and then shuffled, so that any part of them is a fair sample.

    The result depends neither on the order in which they came, nor on the keys' units.
    """
    order = np.argsort(keys[0])
    equal = np.diff(keys[0][order]) == 0
    tied = np.append(equal, False) | np.append(False, equal)  # the others need no further key
    order[tied] = order[tied][np.lexsort([key[order[tied]] for key in reversed(keys)])]
    return np.random.default_rng(0).permutation(order)


def _reweighted(
    name: str, columns: Columns, weights: Floats, controls: Sequence[str], is_uneven: bool
) -> Rows:
    weights = balanced(weights, [columns[control].astype(np.float64) for control in controls])
    weights = weights / np.abs(weights).mean()
    counts = np.abs(weights) > constants.NEGLIGIBLE_WEIGHT
    if MIN_ROWS <= counts.sum() < len(counts):
        columns, weights = {c: values[counts] for c, values in columns.items()}, weights[counts]
    weights[weights == 0] = np.finfo(float).tiny
    is_too_few = is_uneven and effective_rows(weights) < MIN_ROWS
    return Rows(name, columns, weights / np.abs(weights).mean(), is_too_few)


def check_magnitudes(name: str, columns: Columns) -> None:
    for column, values in columns.items():
        largest = max(-float(values.min(initial=0)), float(values.max(initial=0)))
        if largest > MAX_VALUE:
            raise ValueError(
                f"{column!r} of {name} holds a value of size {largest:g}; the limit is "
                f"{MAX_VALUE:g}, so rescale the column or drop the row"
            )
