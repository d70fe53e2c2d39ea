"""Tell how a column was rounded before it was stored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._model import on_atoms
from pyqmap._training.ranges.grid import find_grid
from pyqmap._validation.statistics import Floats, thinned

_ROWS = 20_000
_FEWEST_VALUES = 10  # fewer are categories, and could fit a precision by chance
_ON_IT = 0.98  # of the distinct values, since a sentinel need not be rounded
_FLOAT32 = 2.0**-23  # the relative error of a decimal number that was stored so


class Precision(NamedTuple):
    """A number of significant digits in some base, or else a fixed number of points in a unit."""

    words: str
    base: int
    size: float
    origin: float = 0.0

    def points(self, values: Floats) -> Floats:
        """How many rounded values there are in one unit, around each of `values`."""
        if not self.base:
            return np.full(len(values), self.size)
        sizes = np.abs(np.nan_to_num(values.astype(np.float64))).clip(1e-100, 1e100)
        powers = np.frexp(sizes)[1] if self.base == 2 else np.floor(np.log10(sizes)) + 1
        return np.asarray(float(self.base) ** (self.size - powers))

    def rounded(self, values: Floats, atoms: Sequence[float] = ()) -> Floats:
        points = self.points(values)
        with np.errstate(over="ignore", invalid="ignore"):
            counts = np.rint((values.astype(np.float64) - self.origin) * points)
            # Whichever of the step and its inverse is a whole number gives the stored bits.
            steps = np.where(points < 1, counts * np.round(1 / points, 9), counts / points)
            result = (self.origin + steps).astype(np.result_type(values, np.float32))
        return np.where(np.isfinite(result) & ~on_atoms(values, atoms), result, values)

    def holds(self, values: Floats) -> float:
        """The share of `values` that rounding would leave as they are."""
        values = values.astype(np.float64)
        return float(np.mean(np.abs(self.rounded(values) - values) <= _FLOAT32 * np.abs(values)))


def precision_of(columns: Sequence[Floats], atoms: Sequence[float] = ()) -> Precision | None:
    """The coarsest precision that any of the columns has."""
    found = []
    for column in columns:
        values = column[thinned(len(column), _ROWS)].astype(np.float64)
        values = values[~on_atoms(values, atoms)]
        distinct = np.unique(values)
        for candidate in _candidates(values) if len(distinct) >= _FEWEST_VALUES else ():
            points = candidate.points(distinct)
            is_visible = np.median(points * np.abs(distinct)) < 1 / (8 * _FLOAT32)
            if is_visible and candidate.holds(distinct) >= _ON_IT:
                found.append((round(float(np.log(points).mean()), 6), candidate))
    return min(found, key=lambda item: item[0])[1] if found else None


def _candidates(values: Floats) -> Iterator[Precision]:
    """Of two that are equally coarse, the earlier is likelier."""
    yield Precision("whole numbers", 0, 1)
    yield from (Precision(f"{n} decimal{'s' * (n > 1)}", 0, 10.0**n) for n in range(1, 13))
    yield from (Precision(f"a mantissa of {n} bits", 2, n + 1) for n in range(1, 20))
    yield from (Precision(f"{n} significant digits", 10, n) for n in range(2, 7))
    if grid := find_grid(values.astype(np.float64), integer=False):
        yield Precision(f"steps of {grid.step:g}", 0, 1 / grid.step, grid.origin)
