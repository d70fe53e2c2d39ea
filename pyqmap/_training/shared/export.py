"""Write additive functions as the forests and sums of a map."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest, Link, Sum, Term
from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.effects import Effect
from pyqmap._training.shared.function import AdditiveFunction

_MAX_LEAVES = 2048  # of a tree on the kernels' fast layout


class Exported(NamedTuple):
    """A function as the map holds it, and for each sample the terms that add up to it."""

    function: AdditiveFunction
    terms: list[list[Term]]


def export(function: AdditiveFunction, curvature: Curvature, parts: list[Forest]) -> Exported:
    """Round a function's tables to fewer cells, and append a forest for each of its parts."""
    effects = [effect for effect in function.tables if effect.factors]
    histograms = curvature.histograms(effects)
    tables = {effect: table.copy() for effect, table in function.tables.items()}
    terms: list[list[Term]] = [[] for _ in function.loadings]
    for part, loading in enumerate(function.loadings.T):
        forests = [trees.forest for trees, own in function.boosts if own == part]
        for effect, weights in zip(effects, histograms, strict=True):
            curvature.pool.progress.report()
            if tables[effect][part].any():
                shape = [len(basis) for basis in effect.bases(coarse=False)]
                shares = (weights.sum(axis=0) / curvature.pool.sizes.sum()).reshape(shape)
                table = _rounded(tables[effect][part].reshape(shape), shares, constants.LEAF_PRICE[part])
                tables[effect][part] = table.ravel()
                forests += _trees(effect, table)
        if forests:
            for own_terms, factor in zip(terms, loading, strict=True):
                own_terms.append(Term(len(parts), float(factor)))
            parts.append(_joined(forests))
    return Exported(replace(function, tables=tables), terms)


def combination(
    side: int, bias: float, functions: Sequence[tuple[float, Exported]], link: Link = "identity"
) -> Sum:
    """`link(bias + Σ factor * function)` for one sample."""
    bias += sum(factor * exported.function.constants[side] for factor, exported in functions)
    terms = (
        Term(part, float(factor * loading))
        for factor, exported in functions
        for part, loading in exported.terms[side]
    )
    return Sum(float(bias), tuple(terms), link)


def _rounded(table: Floats, shares: Floats, price: float) -> Floats:
    """The table with neighbouring cells merged, to minimise `mean square error + price * cells`.

    With `n` cells on an axis the error is `(Σ d^(1/3))³ / (12 n²)` at best, where `d` is each
    step's square times its share of the rows (Panter and Dite, 1951).
    """
    shares = shares + 0.05 * np.median(shares[shares > 0])
    marks = {}
    for axis, length in enumerate(table.shape):
        if length > 2:
            values, weights = (np.moveaxis(a, axis, 0).reshape(length, -1) for a in (table, shares))
            steps = (np.diff(values, axis=0) ** 2 * (weights[1:] + weights[:-1]) / 2).sum(axis=1)
            marks[axis] = np.append(0, np.cumsum(np.cbrt(steps)))
    roots = {axis: math.sqrt(own[-1] ** 3 / 12) for axis, own in marks.items()}
    error = (price / 2 * math.prod(roots.values())) ** (2 / (2 + len(roots)))
    sums = shares * table
    cells = [np.arange(length) for length in table.shape]
    for axis, own in marks.items():
        count = math.ceil(roots[axis] / math.sqrt(error)) if error else len(own)
        merged = np.minimum(own * (count / (own[-1] or 1)), count - 0.5).astype(int)
        _, starts, cells[axis] = np.unique(merged, return_index=True, return_inverse=True)
        sums, shares = (np.add.reduceat(a, starts, axis) for a in (sums, shares))
    return np.asarray((sums / shares)[np.ix_(*cells)])


def _trees(effect: Effect, table: Floats) -> Iterator[Forest]:
    """Trees that add up to an effect's table."""
    cuts = []
    for axis, factor in enumerate(effect.factors):
        thresholds, cells = factor.intervals()
        table = table.take(cells, axis)
        changes = np.moveaxis(np.diff(table, axis=axis), axis, 0).reshape(len(thresholds), -1).any(axis=1)
        table = table.compress(np.append(True, changes), axis)
        cuts.append(thresholds[changes])
    features = [factor.feature for factor in effect.factors]
    # A large table is shared out among several trees, each of which is zero elsewhere.
    rows = table.reshape(-1, table.shape[-1])
    costs = np.cumsum(np.where(np.ptp(rows, axis=1) > 0, rows.shape[1], 1))
    tree_of_row = (costs - 1) // max(_MAX_LEAVES - rows.shape[1] - 32, 1)
    for tree in np.unique(tree_of_row):
        own = np.where((tree_of_row == tree)[:, None], rows, 0).reshape(table.shape)
        splits, leaves = _subtree(own, features, cuts)
        feature, threshold, left, right = splits.T.copy()
        counts = left.astype(np.int32), right.astype(np.int32)
        size, missing = np.array([len(leaves)], np.int32), np.zeros(len(left), np.uint8)
        yield Forest(size, feature.astype(np.uint8), threshold, missing, *counts, leaves)


def _subtree(table: Floats, features: list[int], cuts: list[Floats]) -> tuple[Floats, Floats]:
    """`[split, (feature, threshold, left leaves, right leaves)]` in preorder, and the leaves."""
    if not np.ptp(table):
        return np.empty((0, 4)), table.ravel()[:1]
    if table.ndim == 1:
        cut, left, right = _balanced_tree(len(table)).T
        return np.column_stack([np.full(len(cut), features[0]), cuts[0][cut], left, right]), table
    if len(table) == 1:
        return _subtree(table[0], features[1:], cuts[1:])
    half = len(table) // 2
    low = _subtree(table[:half], features, [cuts[0][: half - 1], *cuts[1:]])
    high = _subtree(table[half:], features, [cuts[0][half:], *cuts[1:]])
    root = features[0], cuts[0][half - 1], len(low[1]), len(high[1])
    return np.vstack([root, low[0], high[0]]), np.append(low[1], high[1])


@cache
def _balanced_tree(leaves: int) -> NDArray[np.int64]:
    """`[split, (index of its threshold, left leaves, right leaves)]` in preorder."""
    if leaves == 1:
        return np.empty((0, 3), np.int64)
    half = leaves // 2
    right = _balanced_tree(leaves - half) + np.array([half, 0, 0])
    return np.vstack([(half - 1, half, leaves - half), _balanced_tree(half), right])


def _joined(forests: Sequence[Forest]) -> Forest:
    arrays = {name: np.concatenate([getattr(f, name) for f in forests]) for name in Forest.DTYPES}
    return Forest(**arrays)
