"""Turn surfaces into the forests and sums of a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._model import Forest, Link, Sum
from pyqmap._model import Term as SumTerm
from pyqmap._training.learner import Floats
from pyqmap._training.shared.surface import Surface
from pyqmap._training.shared.terms import Term

# Mean squares, in widths, for the common part and the difference. An error in the common part
# moves both samples' quantiles alike, so most of it cancels in the map.
_LEAF_PRICE = 1e-6, 2e-8
_FOREST_PRICE = 1e-4, 4e-6


class Exported(NamedTuple):
    """For each sample, a surface's constant and terms."""

    constants: Floats
    terms: list[list[SumTerm]]


def export(surface: Surface, weights: Floats, parts: list[Forest]) -> Exported:
    """Append a surface's forests to `parts`, and round its `values` to what those predict."""
    pool = surface.pool
    terms: list[list[SumTerm]] = [[] for _ in pool.rows]
    shares = {k: pool.histograms(pool.term(k), weights).sum(0) / pool.total for k in surface.tables}
    for part, levers in enumerate([np.ones(len(pool.rows)), surface.levers]):
        tables = {key: table[part] for key, table in surface.tables.items() if table[part].any()}
        forests = list(surface.forests[part])
        size = sum(float((shares[key] * table**2).sum()) for key, table in tables.items())
        worthwhile = bool(forests) or size > _FOREST_PRICE[part]
        for key, table in tables.items():
            pool.pause()
            term, rounded = pool.term(key), np.zeros(len(table))
            if worthwhile:
                tree, rounded = _tree(term, table, shares[key], _LEAF_PRICE[part])
                forests.append(tree)
            for rows, lever in zip(pool.rows, levers, strict=True):
                surface.values[rows] += (lever * (rounded - table)).take(term.cells[rows])
        if forests:
            for own, lever in zip(terms, levers, strict=True):
                own.append(SumTerm(len(parts), float(lever)))
            parts.append(_joined(forests))
    return Exported(surface.constants, terms)


def combination(
    sample: int, bias: float, surfaces: Sequence[tuple[float, Exported]], link: Link = "identity"
) -> Sum:
    """`link(bias + Σ factor * surface)` for one sample."""
    bias += sum(factor * surface.constants[sample] for factor, surface in surfaces)
    terms = (
        SumTerm(part, float(factor * lever))
        for factor, surface in surfaces
        for part, lever in surface.terms[sample]
    )
    return Sum(float(bias), tuple(terms), link)


def _tree(term: Term, table: Floats, shares: Floats, price: float) -> tuple[Forest, Floats]:
    """A tree in none of whose leaves the table's squared error exceeds `price`, and its table."""
    rounded = table.reshape(term.shape).copy()
    shares = (shares + 0.05 * np.median(shares[shares > 0])).reshape(term.shape)
    splits: list[list[float]] = []  # feature, threshold, left leaves, right leaves
    leaves: list[float] = []

    def grow(box: list[slice]) -> int:
        values, weights = rounded[*box], shares[*box]
        mean = (weights * values).sum() / weights.sum()
        errors = weights * (values - mean)
        squares = (errors * (values - mean)).sum()
        if squares <= price or values.size == 1:
            values[:] = mean
            leaves.append(mean)
            return 1
        axis, cut = _best_cut(errors, weights, squares)
        whole, cut = box[axis], box[axis].start + cut
        splits.append(split := [term.features[axis], term.thresholds[axis][cut - 1]])
        for half in slice(whole.start, cut), slice(cut, whole.stop):
            split.append(grow([*box[:axis], half, *box[axis + 1 :]]))
        return int(split[2] + split[3])

    size = np.array([grow([slice(0, length) for length in term.shape])], np.int32)
    feature, threshold, left, right = np.array(splits, float).reshape(-1, 4).T.copy()
    counts, missing = (left.astype(np.int32), right.astype(np.int32)), np.zeros(len(left), np.uint8)
    tree = Forest(size, feature.astype(np.uint8), threshold, missing, *counts, np.array(leaves))
    return tree, rounded.ravel()


def _best_cut(errors: Floats, weights: Floats, squares: float) -> tuple[int, int]:
    """The axis and the first bin on the right. No cut helps a saddle at once, so it is halved."""
    longer = int(np.argmax(errors.shape))
    best, best_gain = (longer, errors.shape[longer] // 2), 0.2 * squares
    for axis in range(2):
        if errors.shape[axis] > 1:
            sums, totals = errors.sum(1 - axis).cumsum()[:-1], weights.sum(1 - axis)
            gains = sums**2 * (1 / totals.cumsum()[:-1] + 1 / totals[::-1].cumsum()[-2::-1])
            if gains.max() > best_gain:
                best, best_gain = (axis, int(gains.argmax()) + 1), gains.max()
    return best


def _joined(forests: Sequence[Forest]) -> Forest:
    arrays = {name: np.concatenate([getattr(f, name) for f in forests]) for name in Forest.DTYPES}
    return Forest(**arrays)
