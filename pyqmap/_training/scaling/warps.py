"""Blend two sides' warps, so that values are blended and not only their places."""

from collections.abc import Sequence

import numpy as np

from pyqmap._model import Side, Stage, Sum, Warp
from pyqmap._model.limits import MAX_WARP_VALUES
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._training.scaling.numbers import blend, blend_sizes, kept_within
from pyqmap._training.scaling.probes import Probes
from pyqmap._training.scaling.quantiles import quantiles_of, tail_unit
from pyqmap._training.scaling.sums import mixed, values_of, with_one_link


def blend_warps(
    stage: Stage, scaled: Side, levels: Sequence[float], parts: Probes, strength: float
) -> Warp | None:
    """The warp of the `scaled` side. `levels` are those of its quantiles and knots.

    A first warp blends the two at equal places. Its values are then moved, so that the probes'
    results have the distribution of their blended values.
    """
    sim, data = stage.sim.warp, stage.data.warp
    if sim is None or data is None:
        return None
    parts = Probes(*(own[: constants.SCALED_WARP_PROBES] for own in parts))
    first = _at_equal_places(sim, data, parts, strength)
    ranks = np.linspace(0, len(levels) - 1, constants.SCALED_RANKS * len(levels))
    weights = np.gradient(np.interp(ranks, np.arange(len(levels)), levels)) + 1e-12
    sides = (stage.sim, sim, parts.sim), (stage.data, data, parts.data)
    of_sim, of_data, found = (
        _values(*own, ranks) for own in (*sides, (scaled, first, parts.scaled))
    )
    goals = kept_within(blend(of_sim, of_data, strength), of_sim, of_data, stage.bounds, strength)
    (found, below_found), (goals, below_goals) = (_sorted(own, weights) for own in (found, goals))

    added = np.interp(np.linspace(0, 1, constants.SCALED_WARP_VALUES), below_found, found)
    values = np.union1d(first.values, added)
    tables = np.array([np.interp(values, first.values, table) for table in first.tables])
    values += np.interp(values, found, np.interp(below_found, below_goals, goals) - found)
    low = min(goals[0], blend(sim.values[0], data.values[0], strength))
    high = max(goals[-1], blend(sim.values[-1], data.values[-1], strength))
    kept = slice(max(values.searchsorted(low, "right") - 1, 0), values.searchsorted(high) + 1)
    return _warp(values[kept].clip(low, high), tables[:, kept], first.weights)


def _at_equal_places(sim: Warp, data: Warp, parts: Probes, strength: float) -> Warp:
    """It goes on beyond both, since at a strength above 1 the quantiles may do so."""
    means = [np.mean(warp.tables, axis=0) for warp in (sim, data)]
    places = np.union1d(*means)
    values, deviations = [], []
    for warp, mean in zip((sim, data), means, strict=True):
        values.append(np.interp(places, mean, warp.values))
        deviations.append(np.array([np.interp(places, mean, own - mean) for own in warp.tables]))
    tables = places + blend(deviations[0], deviations[1], strength)
    tables = _with_gaps(tables, np.maximum(np.diff(tables), 1e-3 * np.diff(places)))
    gaps = blend_sizes(np.diff(values[0]), np.diff(values[1]), strength)
    lines = np.vstack([_with_gaps(blend(values[0], values[1], strength), gaps), tables])
    spans = np.ptp(lines, axis=1, keepdims=True)
    lines = np.hstack([lines[:, :1] - spans, lines, lines[:, -1:] + spans])
    pairs = zip(sim.weights, data.weights, strict=True)
    weights = tuple(mixed(*with_one_link(*pair, parts), strength) for pair in pairs)
    return _warp(lines[0], lines[1:], weights)


def _with_gaps(lines: Floats, gaps: Floats) -> Floats:
    """Lines that pass through the same middle point as these, with other gaps."""
    sums = np.cumsum(np.insert(gaps - np.diff(lines), 0, 0, axis=-1), axis=-1)
    return np.asarray(lines + sums - sums[..., [sums.shape[-1] // 2]])


def _warp(values: Floats, tables: Floats, weights: tuple[Sum, ...]) -> Warp:
    """It has only those points at which the values and all tables rise."""
    lines = np.vstack([values, tables])
    rises = (lines[:, 1:] > np.maximum.accumulate(lines, axis=1)[:, :-1]).all(axis=0)
    kept = np.flatnonzero(np.append(True, rises))
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), MAX_WARP_VALUES)).round().astype(int)]
    first, *others = map(tuple, lines[:, kept].tolist())
    return Warp(first, tuple(others), weights)


def _values(side: Side, warp: Warp, parts: Floats, ranks: Floats) -> Floats:
    """`[event, rank]`, where a rank counts quantiles and knots from the lowest."""
    quantiles = np.sort(quantiles_of(side, parts))
    low, high = (
        tail_unit(side, end, parts)[:, None] * np.array(tail.knots if tail else ())
        for end, tail in enumerate(side.tails)
    )
    places = np.hstack([quantiles[:, :1] - low[:, ::-1], quantiles, quantiles[:, -1:] + high])
    weights = np.column_stack([values_of(own, parts) for own in warp.weights]).clip(1e-100, 1e100)
    lines = np.einsum("em,mk->ek", weights / weights.sum(axis=1, keepdims=True), warp.tables)
    counts, values = np.arange(places.shape[1]), np.array(warp.values)
    pairs = zip(places, lines, strict=True)
    return np.array([np.interp(np.interp(ranks, counts, own), line, values) for own, line in pairs])


def _sorted(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """All `[event, rank]` in order, and the share of the ranks' `weights` below each."""
    order = np.argsort(values, axis=None, kind="stable")
    sizes = np.broadcast_to(weights, values.shape).ravel()[order]
    return values.ravel()[order], (np.cumsum(sizes) - sizes / 2) / sizes.sum()
