"""The usable rows of the training tables."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.learner import Floats

MIN_ROWS = 10
MAX_VALUE = 1e100  # leaves room below the model's limit on leaves and coefficients
_CONTINUOUS = 1000  # distinct values from which a control counts as continuous

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Rows:
    """One table's finite rows, with weights that are not zero and have a mean size of 1."""

    name: str  # the argument that held the table
    columns: Columns
    weights: Floats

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
        return replace(self, weights=weights)


def usable_rows(tables: Mapping[str, tuple[Columns, Floats | None]]) -> list[Rows]:
    """Drop rows that weigh nothing, and with one warning those that hold a non-finite value."""
    kept, losses = [], []
    for name, (columns, weights) in tables.items():
        if weights is None:
            weights = np.ones(len(next(iter(columns.values()))))
        checked = [*((repr(c), values) for c, values in columns.items()), ("the weight", weights)]
        finite = {label: np.isfinite(values) for label, values in checked}
        good = np.logical_and.reduce(list(finite.values()))
        loss = ""
        if not good.all():
            counts = (f"{(~ok).sum()} in {label}" for label, ok in finite.items() if not ok.all())
            loss = f"{(~good).sum()} of {len(good)} rows of {name} ({', '.join(counts)})"
            losses.append(loss)
        good &= weights != 0
        if good.sum() < MIN_ROWS:
            raise ValueError(
                f"{name} has {good.sum()} finite rows with a weight other than zero; "
                f"a fit needs at least {MIN_ROWS}" + (f". Not finite: {loss}" if loss else "")
            )
        if not good.all():
            columns, weights = {c: values[good] for c, values in columns.items()}, weights[good]
        _check_magnitudes(name, columns)
        kept.append(Rows(name, columns, _normalised(name, weights)))
    if losses:
        message = f"dropped for a non-finite value: {' and '.join(losses)}"
        warnings.warn(message, stacklevel=4)
    return kept


def common_ranges(
    tables: Sequence[Rows], controls: Sequence[str]
) -> tuple[tuple[float, float], ...]:
    """For each control, the range that every table covers."""
    ranges = []
    for control in controls:
        own = {
            t.name: (float(t.columns[control].min()), float(t.columns[control].max()))
            for t in tables
        }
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
    return any(all(_is_continuous(t.columns[c]) for t in tables) for c in controls)


def _is_continuous(values: NDArray[Any]) -> bool:
    return len(np.unique(values)) > min(_CONTINUOUS, 0.9 * len(values))


def _check_magnitudes(name: str, columns: Columns) -> None:
    for column, values in columns.items():
        largest = max(-float(values.min()), float(values.max()))
        if largest > MAX_VALUE:
            raise ValueError(
                f"{column!r} of {name} holds a value of size {largest:g}; the limit is "
                f"{MAX_VALUE:g}, so rescale the column or drop the row"
            )


def _normalised(name: str, weights: Floats) -> Floats:
    largest = float(np.abs(weights).max())
    weights = weights / largest
    total = float(weights.sum())
    if not total > 1e-12 * np.abs(weights).sum():  # anything less is rounding
        raise ValueError(
            f"the weights of {name} add up to {total * largest:g}; the total must be positive"
        )
    return np.asarray(weights / np.abs(weights).mean())
