"""The basis functions and the priors of a spline, on a line or on a circle."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats

Smoothness = tuple[str, float | None]

_DEGREE = 3


def squeezed(means: Floats) -> Floats:
    """The bins' places, with a wide gap shortened, lest a sentinel press the rest together."""
    gaps = np.diff(means)
    typical = np.median(gaps)
    places = np.append(0, np.cumsum(np.minimum(gaps / typical, constants.BIN_GAP_CAP)))
    return np.asarray(places + (means[len(means) // 2] / typical - places[len(means) // 2]))


def in_turns(means: Floats, period: float) -> Floats:
    """The bins' places on a circle of length 1, with wide gaps shortened as on a line."""
    places = squeezed(np.append(means, means[0] + period))
    return np.asarray(places[:-1] / (places[-1] - places[0]))


def open_splines(places: Floats, count: int) -> Floats:
    """`[place, function]`, with as many places between any two knots."""
    inner = np.interp(np.linspace(0, 1, count - _DEGREE + 1), _unit(np.r_[: len(places)]), places)
    return _b_splines(places, np.pad(inner, _DEGREE, "edge"))


def ring_of_splines(turns: Floats, count: int) -> Floats:
    """The same on a circle, where the last few splines are the first ones again."""
    ring = np.interp(np.arange(count) / count * len(turns), np.r_[: len(turns)], turns)
    knots = np.r_[ring[-_DEGREE:] - 1, ring, ring[: _DEGREE + 1] + 1]
    values = _b_splines(turns, knots)
    values[:, :_DEGREE] += values[:, count:]
    return values[:, :count]


def _b_splines(places: Floats, knots: Floats) -> Floats:
    """`[place, function]` by de Boor's recursion."""
    count, x = len(knots) - _DEGREE - 1, places[:, None]
    interval = np.minimum(np.searchsorted(knots, places, "right"), count) - 1
    values = np.eye(len(knots) - 1)[interval]
    for degree in range(1, _DEGREE + 1):
        spans = knots[degree:] - knots[:-degree]
        rising = (x - knots[:-degree]) / np.where(spans > 0, spans, np.inf)
        values = (rising * values)[:, :-1] + ((1 - rising) * values)[:, 1:]
    return np.asarray(values)


def open_priors(places: Floats, count: int, smoothness: Sequence[Smoothness]) -> Floats:
    """`[prior, cell, column]`: under a prior, the function is the columns times normal numbers."""
    value, rank = _unit(places), _unit(np.r_[: len(places)])
    spans_zero = places[0] < 0 < places[-1] and len(places) > 2
    size = _unit(np.abs(places))
    coordinates = {"value": value, "rank": rank, "mixed": (value + rank) / 2, "size": size}
    orders = np.arange(1.0, count)
    priors = []
    for name, decay in smoothness:
        if name == "size" and not spans_zero:
            continue
        u = coordinates[name][:, None]
        # A trend is the commonest effect, so the line is the largest column. Amplitudes set sizes.
        columns = np.hstack([3 * u, (2 * u - 1) ** 2, np.cos(np.pi * u * orders)])
        if decay is None:
            columns[:, 1:] = 0
        else:
            columns[:, 1:] /= [max(decay, 1), *orders**decay]  # a smooth prior bends less, too
        if name == "mixed":  # its two finest waves make way for a V, as in a trend with |eta|
            columns = np.column_stack([columns[:, :-2], 2 * size * spans_zero])
        priors.append(columns)
    return np.array(priors)


def periodic_priors(turns: Floats, count: int, smoothness: Sequence[Smoothness]) -> Floats:
    """As `open_priors`, with whole waves around the circle. The longest stands for the line."""
    rank = np.r_[: len(turns)] / len(turns) + turns[0]
    coordinates = {"value": turns, "rank": rank, "mixed": (turns + rank) / 2}
    orders = np.arange(1.0, count // 2 + 1)
    priors = []
    for name, decay in smoothness:
        if name in coordinates:
            phases = 2 * np.pi * coordinates[name][:, None] * orders
            sizes = orders == 1 if decay is None else orders**-decay
            priors.append(np.hstack([sizes * np.cos(phases), sizes * np.sin(phases)]))
    return np.array(priors)


def overlap_of(weights: Floats) -> NDArray[np.intp]:
    """The first and last cell between which every sample has rows, from `[side, cell]`."""
    both = np.cumsum(weights.prod(axis=0) / weights.sum(axis=0))
    few = min(constants.OVERLAP_ROWS, constants.OVERLAP_SHARE * both[-1])
    return np.searchsorted(both, [few, both[-1] - few])


def _unit(places: NDArray[np.number]) -> Floats:
    """From 0 to 1."""
    return np.asarray((places - places.min()) / (np.ptp(places) or 1.0))
