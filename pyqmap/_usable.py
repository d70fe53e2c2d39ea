"""Which rows of a table can be used, and an account of the others."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_ROWS = 10

Columns = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float64]


class RowFilter:
    """Picks the usable rows of one table, which may come in pieces, and counts the rest."""

    def __init__(self, table_name: str) -> None:
        self.table_name = table_name
        self.dropped = 0  # for a value that is not finite
        self._seen = 0
        self._by_column = Counter[str]()

    def __add__(self, other: "RowFilter") -> "RowFilter":
        both = RowFilter(self.table_name)
        both.dropped, both._seen = self.dropped + other.dropped, self._seen + other._seen
        both._by_column = self._by_column + other._by_column
        return both

    def usable(self, columns: Columns, weights: Floats) -> NDArray[np.bool_]:
        """Which rows are finite, and have a weight other than zero."""
        finite = {repr(name): np.isfinite(values) for name, values in columns.items()}
        finite["the weight"] = np.isfinite(weights)
        good = np.logical_and.reduce(list(finite.values()))
        self._seen += len(good)
        self.dropped += int((~good).sum())
        self._by_column += Counter({label: int((~ok).sum()) for label, ok in finite.items()})
        return np.asarray(good & (weights != 0))

    @property
    def loss(self) -> str:
        """The rows that were not finite, in words; empty if there were none."""
        if not self.dropped:
            return ""
        counts = ", ".join(f"{count} in {label}" for label, count in self._by_column.items())
        return f"{self.dropped} of {self._seen} rows of {self.table_name} ({counts})"

    def check_count(self, rows: int, purpose: str) -> None:
        if rows < MIN_ROWS:
            message = (
                f"{self.table_name} has {rows} finite rows with a weight other than zero; "
                f"{purpose} needs at least {MIN_ROWS}"
            )
            if self.dropped:
                message += f". Not finite: {self.loss}"
            raise ValueError(message)

    def checked_weights(self, weights: NDArray[np.floating[Any]], purpose: str) -> Floats:
        """The weights over their largest size. Too few rows, or no positive total, raise."""
        self.check_count(len(weights), purpose)
        largest = float(np.abs(weights).max())
        weights = weights / largest
        total = float(weights.sum())
        if not total > 1e-12 * np.abs(weights).sum():  # anything less is rounding
            raise ValueError(
                f"the weights of {self.table_name} add up to {total * largest:g}; "
                "the total must be positive"
            )
        return np.asarray(weights, np.float64)


def warn_of_losses(filters: Iterable[RowFilter], stacklevel: int) -> None:
    """One warning for all rows that were not finite. `stacklevel` counts from the caller."""
    if losses := " and ".join(row_filter.loss for row_filter in filters if row_filter.dropped):
        warnings.warn(f"dropped for a non-finite value: {losses}", stacklevel=stacklevel + 1)
