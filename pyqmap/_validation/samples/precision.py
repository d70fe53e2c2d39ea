"""Tell how a column was rounded before it was stored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._model import on_atoms
from pyqmap._training.ranges.grid import find_grid
from pyqmap._validation.samples.subsets import spaced_rows
from pyqmap._weighted import Numbers

PRECISION_ROWS = 20_000  # A precision is judged from at most this many rows.
_FEWEST_VALUES = 10  # Fewer distinct values are categories, and could fit a precision by chance.
_ROUNDED_SHARE = 0.98  # of the distinct values must be rounded; a sentinel need not be
_FLOAT32 = 2.0**-23  # the relative error of a decimal number that was stored as a float32


class Precision(NamedTuple):
    """A number of significant digits in some base, or else a fixed step."""

    words: str  # for a note, such as "3 decimals"
    base: int  # 2 or 10, or 0 for a fixed step
    size: float  # the number of digits, or 1 / step
    origin: float = 0.0  # a point of the grid of a fixed step

    def points(self, values: Numbers) -> Numbers:
        """How many rounded values there are in one unit, around each of `values`."""
        if not self.base:
            return np.full(len(values), self.size)
        sizes = np.abs(np.nan_to_num(values.astype(np.float64))).clip(1e-100, 1e100)
        powers = np.frexp(sizes)[1] if self.base == 2 else np.floor(np.log10(sizes)) + 1
        return np.asarray(float(self.base) ** (self.size - powers))

    def rounded(self, values: Numbers, atoms: Sequence[float] = ()) -> Numbers:
        """The values at this precision. Atoms and values that are not finite stay as given."""
        points = self.points(values)
        with np.errstate(over="ignore", invalid="ignore"):
            counts = np.rint((values.astype(np.float64) - self.origin) * points)
            # Whichever of the step and its inverse is a whole number gives the stored bits.
            steps = np.where(points < 1, counts * np.round(1 / points, 9), counts / points)
            result = (self.origin + steps).astype(np.result_type(values, np.float32))
        return np.where(np.isfinite(result) & ~on_atoms(values, atoms), result, values)

    def share_rounded(self, values: Numbers) -> float:
        """The share of `values` that rounding would leave as they are."""
        values = values.astype(np.float64)
        return float(np.mean(np.abs(self.rounded(values) - values) <= _FLOAT32 * np.abs(values)))


def precision_of(columns: Sequence[Numbers], atoms: Sequence[float]) -> Precision | None:
    """The coarsest precision that any of the columns has off its atoms, or None."""
    found = []
    for column in columns:
        values = column[spaced_rows(len(column), PRECISION_ROWS)].astype(np.float64)
        values = values[~on_atoms(values, atoms)]
        distinct = np.unique(values)
        if len(distinct) < _FEWEST_VALUES:
            continue
        for candidate in _candidates(values):
            points = candidate.points(distinct)
            # Any float32 column would seem to have a precision that is nearly as fine as float32.
            is_coarse = np.median(points * np.abs(distinct)) < 1 / (8 * _FLOAT32)
            if is_coarse and candidate.share_rounded(distinct) >= _ROUNDED_SHARE:
                fineness = round(float(np.log(points).mean()), 6)
                found.append((fineness, candidate))
    return min(found, key=lambda item: item[0])[1] if found else None


def _candidates(values: Numbers) -> Iterator[Precision]:
    """The precisions to try. Of two that are equally coarse, the earlier is taken."""
    yield Precision("whole numbers", 0, 1)
    yield Precision("1 decimal", 0, 10.0)
    yield from (Precision(f"{n} decimals", 0, 10.0**n) for n in range(2, 13))
    yield from (Precision(f"a mantissa of {n} bits", 2, n + 1) for n in range(1, 20))
    yield from (Precision(f"{n} significant digits", 10, n) for n in range(2, 7))
    if grid := find_grid(values.astype(np.float64), integer=False):
        yield Precision(f"steps of {grid.step:g}", 0, 1 / grid.step, grid.origin)
