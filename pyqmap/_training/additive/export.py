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

    `prices` has the mean square error that a leaf must save in the common part and in the
    difference. An effect that differs between the samples gets a table for each sample, which is
    one lookup where the two parts would be two. Both tables have the same cells, so their
    rounding cancels in the map.
    """
    effects = [
        effect for effect, table in function.tables.items() if effect.factors and table.any()
    ]
    tables, loadings = dict(function.tables), function.loadings
    common: list[Lookup] = []
    of_sides: list[list[Lookup]] = [[] for _ in loadings]
    for effect, weights in zip(effects, curvature.histograms(effects), strict=True):
        curvature.pool.run.report()
        shape = [len(basis) for basis in effect.bases(coarse=False)]
        shares = (weights.sum(axis=0) / curvature.pool.sizes.sum()).reshape(shape)
        rings = [factor.is_ring for factor in effect.factors]
        rounded = _rounded(tables[effect].reshape(-1, *shape), shares, prices, rings)
        tables[effect] = rounded.reshape(len(rounded), -1)
        if rounded[1:].any():
            for lookups, table in zip(of_sides, loadings @ tables[effect], strict=True):
                lookups.append(Lookup.of(effect, table.reshape(shape)))
        else:
            common.append(Lookup.of(effect, rounded[0]))

    sums = [
        function.offset.exported(side, parts) if function.offset else Sum()
        for side in range(len(loadings))
    ]
    terms = [list(own.terms) for own in sums]

    def add_part(forests: list[Forest], coefficients: Floats) -> None:
        if forests:
            for own_terms, coefficient in zip(terms, coefficients.tolist(), strict=True):
                if coefficient:
                    own_terms.append(Term(len(parts), coefficient))
            parts.append(joined(forests))

    for part, loading in enumerate(loadings.T):
        boosted = [trees.forest for trees, own in function.boosts if own == part]
        add_part(boosted + _trees(common if part == 0 else []), loading)
    for lookups, only_this_side in zip(of_sides, np.eye(len(loadings)), strict=True):
        add_part(_trees(lookups), only_this_side)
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


def _trees(lookups: Sequence[Lookup]) -> list[Forest]:
    return [tree for lookup in one_for_each_input(lookups) for tree in lookup.trees()]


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
            parts.append(joined(list(long_lookup(control.feature, thresholds, own[slots]))))
        else:
            terms.append([])
    return terms


def _rounded(
    tables: Floats, shares: Floats, prices: Sequence[float], rings: Sequence[bool]
) -> Floats:
    """`tables[part]` with neighbouring cells merged, alike in each part.

    That minimises the number of cells plus each part's mean square error over its price. With `n`
    cells on an axis the error is `(Σ d^(1/3))³ / (12 n²)` at best, where `d` is each step's square
    times its share of the rows (Panter and Dite, 1951). On an axis that is among the `rings`, one
    cell lies across the seam.
    """
    shares = shares + constants.EMPTY_CELL * np.median(shares[shares > 0])
    marks = {}
    for axis, length in enumerate(shares.shape):
        if length > 2:
            priced = zip(tables, prices, strict=False)  # a lone sample has no difference
            squares = np.sum([np.diff(own, axis=axis) ** 2 / price for own, price in priced], 0)
            weights = np.moveaxis(shares, axis, 0)
            steps = np.moveaxis(squares, axis, 0) * (weights[1:] + weights[:-1]) / 2
            marks[axis] = np.append(
                0, np.cumsum(np.cbrt(steps.reshape(length - 1, -1).sum(axis=1)))
            )
    roots = {axis: math.sqrt(own[-1] ** 3 / 12) for axis, own in marks.items()}
    error = (math.prod(roots.values()) / 2) ** (2 / (2 + len(roots)))
    sums = np.concatenate([shares * tables, [shares]])  # of each part, and then of the rows
    cells = [np.arange(length) for length in shares.shape]
    for axis, own in marks.items():
        count = math.ceil(roots[axis] / math.sqrt(error)) if error else len(own)
        places = own * (count / (own[-1] or 1))
        merged = (places + 0.5 if rings[axis] else np.minimum(places, count - 0.5)).astype(int)
        _, starts, cells[axis] = np.unique(merged, return_index=True, return_inverse=True)
        sums = np.add.reduceat(sums, starts, 1 + axis)
        if rings[axis]:
            ends = np.moveaxis(sums, 1 + axis, 0)
            ends[0] = ends[-1] = (ends[0] + ends[-1]) / 2
    return np.array([means[np.ix_(*cells)] for means in sums[:-1] / sums[-1]])


def joined(forests: Sequence[Forest]) -> Forest:
    arrays = {name: np.concatenate([getattr(f, name) for f in forests]) for name in Forest.DTYPES}
    return Forest(**arrays)
