"""A Newton step of the terms for each value. Their curvature is diagonal, so it takes one pass."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.pool import Chunk, ChunkedRows
from pyqmap._training.additive.regression import Regression
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.prior import differs_from_neighbours, shrunk_values
from pyqmap._training.values.table import ValueTable, sums_by_value

# For each of some functions, every row's score and its second derivative.
Terms = Sequence[tuple[Floats, Floats | float]]
RowTerms = Callable[[Chunk], Terms]  # it may travel to a cluster


def step_values(
    regressions: Sequence[Regression],
    control: ManyValues,
    terms: RowTerms,
    rows: ChunkedRows,
    centred: bool = False,
) -> float:
    """Update each function's table for one control, and return the χ² of the moves.

    If `centred`, a move that all values of a sample ask for is left to the function's constant.
    """
    moved, totals = 0.0, rows.total(partial(_sums, control, terms))
    for regression, sums in zip(regressions, totals, strict=True):
        old = regression.function.by_value.get(control)
        new = _updated(regression, control, sums.swapaxes(0, 1), centred)
        if table := new or old:
            move = np.subtract(new.means if new else 0, old.means if old else 0)
            moved += float((table.information * move**2).sum())
            regression.set_table(control, new)
    return moved


def _sums(control: ManyValues, terms: RowTerms, chunk: Chunk) -> list[Floats]:
    """For each function, the `[sum, slot]` that `_updated` names."""
    in_slots = partial(sums_by_value, control, chunk)
    weights, sizes, squares = chunk.weights, np.abs(chunk.weights), chunk.weights**2
    of_weights = [in_slots(own) for own in (weights, sizes, squares, squares**2)]
    found = []
    for s, h in terms(chunk):
        by_row = weights * s, sizes * h, squares * h, squares * s, squares * s**2
        found.append(np.array([*of_weights, *map(in_slots, by_row)]))
    return found


def _updated(
    regression: Regression, control: ManyValues, sums: Floats, centred: bool
) -> ValueTable | None:
    """The table after a step, from `[sum, side, slot]`; `None` if the values do not differ."""
    w, size, w2, w4, ws, size_h, w2h, w2s, w2s2 = sums
    # The dispersion is measured within the values, so their differences do not count as noise.
    unexplained = (w2s2 - _ratio(w2s**2, w2)).sum(axis=1)
    expected = (w2h * (1 - _ratio(w4, w2**2))).sum(axis=1)
    dispersion = (regression.copies * _ratio(unexplained, expected))[:, None]
    # Where weights of both signs nearly cancel, their total is known no better than its error.
    curvature = size_h * _ratio(np.maximum(w, np.sqrt(w2)), size)
    old = regression.function.by_value.get(control)
    if regression.role == "share":
        # Where all rows are on the atom, or none is, both the scatter and the curvature fade as the
        # fit gets there. The evidence that the value differs does not.
        dispersion = np.maximum(dispersion, constants.SHARE_DISPERSION)
    information = _ratio(curvature**2, dispersion * w2h)
    if regression.role == "share" and old:
        information = np.maximum(information, old.information)
    if control.is_constant_in_sim:
        information[0] = 0
    if centred:
        ws = ws - curvature * (ws.sum(axis=1) / curvature.sum(axis=1))[:, None]
    measured = _ratio(ws, curvature) + (old.means if old else 0.0)
    if not (control.is_category or differs_from_neighbours(measured, information)):
        return None
    if (shrunk := shrunk_values(measured, information)) is None:
        return None
    usual = (w2h.sum(axis=1) / w2.sum(axis=1))[:, None]
    row_variances = dispersion / np.where(w2h > 0, _ratio(w2h, w2), usual)
    means, covariances = shrunk
    pulls, jitters = curvature * (measured - means), regression.role == "location"
    if regression.role == "width":
        means = np.maximum(means, constants.LEAST_WIDTH_TERM)
    return ValueTable(control, means, covariances, information, pulls, row_variances, jitters)


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is not positive, as in a slot without rows."""
    return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below > 0))
