"""Write additive functions as the forests and sums of a map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._model import Forest, Link, Part, Sum, Term
from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.lookup import Lookup, long_lookup, one_for_each_input
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import ValueTable


class Exported(NamedTuple):
    """A function as the map holds it, and for each sample its sum."""

    function: AdditiveFunction
    sums: list[Sum]


def export(
    function: AdditiveFunction,
    curvature: Curvature,
    parts: list[Part],
    prices: Sequence[float] = constants.LEAF_PRICE,
) -> Exported:
    """Round a function's tables to fewer cells, and append its forests to the map's `parts`.

    There is one forest for the common part and one for the difference, unless that is constant.
    `prices` has the mean square error that a leaf must save in each of them.
    """
    effects = [effect for effect in function.tables if effect.factors]
    histograms = curvature.histograms(effects)
    tables = {effect: table.copy() for effect, table in function.tables.items()}
    sums = [
        function.offset.exported(side, parts) if function.offset else Sum()
        for side in range(len(function.loadings))
    ]
    terms = [list(own.terms) for own in sums]
    for part, loading in enumerate(function.loadings.T):
        forests = [trees.forest for trees, own in function.boosts if own == part]
        lookups = []
        for effect, weights in zip(effects, histograms, strict=True):
            curvature.pool.run.report()
            if tables[effect][part].any():
                shape = [len(basis) for basis in effect.bases(coarse=False)]
                shares = (weights.sum(axis=0) / curvature.pool.sizes.sum()).reshape(shape)
                rings = [factor.is_ring for factor in effect.factors]
                table = _rounded(tables[effect][part].reshape(shape), shares, prices[part], rings)
                tables[effect][part] = table.ravel()
                lookups.append(Lookup.of(effect, table))
        forests += [tree for lookup in one_for_each_input(lookups) for tree in lookup.trees()]
        if forests:
            for own_terms, factor in zip(terms, loading, strict=True):
                own_terms.append(Term(len(parts), float(factor)))
            parts.append(_joined(forests))
    for of_values in function.by_value.values():
        for own_terms, added in zip(terms, _value_terms(of_values, parts), strict=True):
            own_terms += added
    biases = function.constants + [own.bias for own in sums]
    sums = [Sum(bias, tuple(own)) for bias, own in zip(biases.tolist(), terms, strict=True)]
    return Exported(replace(function, tables=tables), sums)


def export_location_and_width(
    location: AdditiveFunction,
    log_width: AdditiveFunction,
    curvatures: tuple[Curvature, Curvature],
    parts: list[Part],
) -> tuple[Exported, Exported]:
    """`export` of both. Where a value's location is a guess, the map's width includes that doubt.

    That holds for a value that the simulation lacks, whose ordinary events would otherwise count
    as outliers, and for every value of a lone sample, whose quantiles must cover new events.
    """
    wider = dict(log_width.by_value)
    for control, table in location.by_value.items():
        is_guess = (table.information[0] == 0) | (len(table.means) == 1)
        added = np.log1p(is_guess * table.variances[0] / table.row_variances) / 2
        wider[control] = replace(
            table, means=added + (wider[control].means if control in wider else 0)
        )
    of_location = export(location, curvatures[0], parts)
    function, sums = export(replace(log_width, by_value=wider), curvatures[1], parts)
    return of_location, Exported(replace(function, by_value=log_width.by_value), sums)


def combination(
    side: int, bias: float, functions: Sequence[tuple[float, Exported]], link: Link = "identity"
) -> Sum:
    """`link(bias + Σ factor * function)` for one sample."""
    bias += sum(factor * exported.sums[side].bias for factor, exported in functions)
    terms = (
        Term(part, float(factor * loading))
        for factor, exported in functions
        for part, loading in exported.sums[side].terms
    )
    return Sum(float(bias), tuple(terms), link)


def plus(total: Sum, added: Sum) -> Sum:
    """`total`, with the bias and the terms of `added` within its link."""
    return replace(total, bias=total.bias + added.bias, terms=total.terms + added.terms)


def _value_terms(table: ValueTable, parts: list[Part]) -> list[list[Term]]:
    """Each sample's term for the table, unless its own numbers there are all 0."""
    control, means = table.control, table.means
    thresholds, slots = control.intervals()
    terms: list[list[Term]] = []
    for side, own in enumerate(means):
        if side and np.array_equal(own, means[0]):
            terms.append(terms[0])
        elif own.any():
            terms.append([Term(len(parts))])
            parts.append(_joined(list(long_lookup(control.feature, thresholds, own[slots]))))
        else:
            terms.append([])
    return terms


def _rounded(table: Floats, shares: Floats, price: float, rings: Sequence[bool]) -> Floats:
    """The table with neighbouring cells merged, to minimise `mean square error + price * cells`.

    With `n` cells on an axis the error is `(Σ d^(1/3))³ / (12 n²)` at best, where `d` is each
    step's square times its share of the rows (Panter and Dite, 1951). On an axis that is among the
    `rings`, one cell lies across the seam.
    """
    shares = shares + constants.EMPTY_CELL * np.median(shares[shares > 0])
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
        places = own * (count / (own[-1] or 1))
        merged = (places + 0.5 if rings[axis] else np.minimum(places, count - 0.5)).astype(int)
        _, starts, cells[axis] = np.unique(merged, return_index=True, return_inverse=True)
        sums, shares = (np.add.reduceat(a, starts, axis) for a in (sums, shares))
        if rings[axis]:
            for ends in np.moveaxis(sums, axis, 0), np.moveaxis(shares, axis, 0):
                ends[0] = ends[-1] = (ends[0] + ends[-1]) / 2
    return np.asarray((sums / shares)[np.ix_(*cells)])


def _joined(forests: Sequence[Forest]) -> Forest:
    arrays = {name: np.concatenate([getattr(f, name) for f in forests]) for name in Forest.DTYPES}
    return Forest(**arrays)
