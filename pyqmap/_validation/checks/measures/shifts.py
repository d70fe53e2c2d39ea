"""How far the correction moves a target. This needs no data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._model import Circle, on_atoms
from pyqmap._validation.checks.measures.bands import BAND, median, share_and_error, split_by_bin
from pyqmap._validation.samples.bins import bins_of, equal_weight_ends
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._weighted import Numbers, Weighted, weighted_quantiles

_BINS = 20


@dataclass(frozen=True)
class Shifts:
    """Corrected minus original, for the events that are off any atom before and after."""

    median: float
    median_size: float
    centres: Numbers  # (bins,): the median original value in each bin of that value
    bands: Numbers  # (bins, 3): the shift's quantiles at BAND
    onto_atom: float  # the share of all events that move onto an atom
    off_atom: float  # and that leave the atoms


def shifts_of(
    before: Weighted, after: Weighted, atoms: Sequence[float], circle: Circle | None = None
) -> Shifts:
    """On a `circle`, a shift goes the short way round."""
    rows = spaced_rows(len(before.values), PICTURE_ROWS)
    before, after = before.select(rows), after.select(rows)
    was_on, is_on = on_atoms(before.values, atoms), on_atoms(after.values, atoms)
    onto_atom, _ = share_and_error(is_on & ~was_on, before.weights)
    off_atom, _ = share_and_error(was_on & ~is_on, before.weights)
    before, after = before.select(~was_on & ~is_on), after.select(~was_on & ~is_on)
    shift = Weighted(after.values.astype(np.float64) - before.values, before.weights)
    if circle:
        shift = Weighted(circle.around_zero.wrap(shift.values), shift.weights)
    lower_ends = equal_weight_ends(before, _BINS)
    bins, n_bins = bins_of(before.values, lower_ends), len(lower_ends) + 1
    centres = [median(piece) for piece in split_by_bin(before, bins, n_bins)]
    bands = [weighted_quantiles(*piece, BAND) for piece in split_by_bin(shift, bins, n_bins)]
    size = Weighted(np.abs(shift.values), shift.weights)
    return Shifts(
        median(shift), median(size), np.array(centres), np.array(bands), onto_atom, off_atom
    )
