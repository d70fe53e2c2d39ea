"""Increasing transforms of a target, under which it may be easier to fit. Quantiles carry over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyqmap._model import Link, Side, Sum, Term, Warp
from pyqmap._training import constants
from pyqmap._training.ranges.bounds import is_far
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._weighted import Weighted, centre_and_width, weighted_quantiles


class Formula(NamedTuple):
    """A target's value is `origin + unit * link(sign * t)`, which increases with `t`."""

    link: Link
    origin: float
    unit: float

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.unit)

    def apply(self, values: Floats) -> Floats:
        """From values to `t`, which stays finite on a bound."""
        ratios = (values - self.origin) / self.unit
        if self.link == "identity":
            return np.clip(ratios, -1e30, 1e30)
        logs = np.log(np.maximum(ratios, 1e-100))
        if self.link == "exp":
            return self.sign * logs
        return logs - np.log(np.maximum(1 - ratios, 1e-16))

    def undo(self, places: Floats) -> Floats:
        if self.link == "exp":
            places = np.exp(np.minimum(self.sign * places, 300))
        if self.link == "logistic":
            places = (1 + np.tanh(places / 2)) / 2
        return self.origin + self.unit * places

    def log_slopes(self, places: Floats) -> Floats:
        """The logarithm of `undo`'s derivative."""
        logs = np.full(len(places), math.log(abs(self.unit)))
        if self.link == "logistic":
            logs -= np.logaddexp(0, places) + np.logaddexp(0, -places)
        if self.link == "exp":
            logs += self.sign * places
        return logs

    def undone(self, side: Side) -> Side:
        """From the quantiles of `t` to those of the values."""
        if self.link == "identity":  # so the origin and the unit need no step of their own
            location = _affine(side.location, self.unit, self.origin)
            return replace(side, location=location, scale=_affine(side.scale, self.unit))
        return replace(
            side,
            location=_affine(side.location, self.sign),
            levels=tuple(_affine(level, self.sign) for level in side.levels),
            link=self.link,
            offset=self.origin,
            factor=self.unit,
        )


@dataclass(frozen=True, eq=False)
class BrokenLine:
    """A transform that is linear between the points `(values, places)`. It becomes a warp."""

    values: Floats
    places: Floats

    def apply(self, values: Floats) -> Floats:
        return np.interp(values, self.values, self.places)

    def undo(self, places: Floats) -> Floats:
        return np.interp(places, self.places, self.values)

    def log_slopes(self, places: Floats) -> Floats:
        segments = np.searchsorted(self.places[1:-1], places)
        return np.log(np.diff(self.values) / np.diff(self.places))[segments]

    def undone(self, side: Side) -> Side:
        warp = Warp(tuple(self.values.tolist()), (tuple(self.places.tolist()),))
        return replace(side, warp=warp)


Transform = Formula | BrokenLine


def formulas(samples: Sequence[StageRows]) -> list[Formula]:
    """The transforms to try: a change of units, a logarithm at each bound, a logit between two.

    A bound that is far from all values counts as none.
    """
    found = [Formula("identity", *centre_and_width(samples[0].values, samples[0].weights))]
    low, high = min(s.support[0] for s in samples), max(s.support[1] for s in samples)
    each = [Weighted(sample.values, sample.weights) for sample in samples]
    if math.isfinite(low) and is_far(each, low, 0):
        low = -math.inf
    if math.isfinite(high) and is_far(each, high, 1):
        high = math.inf
    values = np.concatenate([sample.values for sample in samples])
    pooled = Weighted(values, np.abs(np.concatenate([sample.weights for sample in samples])))
    low, high = low - _margin(pooled, low), high + _margin(pooled, high)
    middle = float(weighted_quantiles(*pooled, 0.5))
    if math.isfinite(low):
        found.append(Formula("exp", low, middle - low))
    if math.isfinite(high):
        found.append(Formula("exp", high, middle - high))
    if math.isfinite(high - low):
        found.append(Formula("logistic", low, high - low))
    return found


def _affine(total: Sum, factor: float, shift: float = 0.0) -> Sum:
    """`shift + factor * total`. An exponential takes only a positive factor."""
    if total.link == "exp":
        return replace(total, bias=total.bias + math.log(factor))
    terms = tuple(Term(part, factor * own) for part, own in total.terms)
    return Sum(shift + factor * total.bias, terms)


def _margin(sample: Weighted, end: float) -> float:
    """How far beyond a bound a logarithm's origin lies, so that values on the bound stay finite.

    It is kept small, or a fitted quantile could fall between the origin and the bound.
    """
    if math.isinf(end):
        return 0.0
    values, weights = sample.select(sample.values != end)
    # Half of the distance of the nearest values, so that those on the end are no outliers in a log.
    nearest, typical = weighted_quantiles(np.abs(values - end), weights, [0.001, 0.5])
    least, most = typical * np.array(constants.BOUND_MARGINS)
    return float(max(np.clip(nearest / 2, least, most), 4 * math.ulp(end)))
