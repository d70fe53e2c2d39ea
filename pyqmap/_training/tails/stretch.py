"""How the length of a tail changes with the inputs.

    log(stretch) = common(x) ± difference(x) / 2

Each function is a sum of smooth ramps in single inputs. One ramp over an input's whole range, or
three over parts of it, join a function only if the rows in the tail clearly ask for them. A
periodic input has waves instead, which are ramps up and down by turns.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pyqmap._model import Circle, Network, Part, Sum, Term, Trunk
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.additive.lookup import Lookup
from pyqmap._training.gaussians import normal_draw
from pyqmap._training.rows.sample import Circles, Floats, StageRows
from pyqmap._weighted import counting, effective_rows, weighted_quantiles

_MOST_GROUPS = 6
_STEPS = 5  # of Newton's, each of at most 1 in the logarithm


class Ramp(NamedTuple):
    """As in a `Trunk`. It is a term of the difference, or else of the common function."""

    feature: int
    centre: float
    slope: float
    differs: bool
    coefficient: float = 0.0
    turns: int = 0  # for a wave: how many more ramps follow it end to end, in alternate directions
    error: float = 0.0  # which a replica adds to its coefficient in the data

    def pieces(self) -> list["Ramp"]:
        """The plain ramps whose sum it is."""
        centres = self.centre + 2 / self.slope * np.arange(self.turns + 1)
        return [
            self._replace(
                centre=centre,
                coefficient=(-1) ** k * self.coefficient,
                turns=0,
                error=(-1) ** k * self.error,
            )
            for k, centre in enumerate(centres)
        ]

    def at(self, values: Floats) -> Floats:
        if self.turns:
            signs = (-1.0) ** np.arange(self.turns + 1)
            return np.asarray(signs @ np.array([piece.at(values) for piece in self.pieces()]))
        v = np.clip((values - self.centre) * self.slope, -1, 1)
        return np.asarray(v * (1.5 - 0.5 * v * v))

    def loading(self, side: int | Floats) -> float | Floats:
        return side - 0.5 if self.differs else 1.0

    def weight(self, side: int) -> float:
        """Its factor in one sample."""
        return float(self.coefficient * self.loading(side) + side * self.error)


class Stretch(NamedTuple):
    """`covariance` is that of the `ramps`' coefficients, and `means` has each ramp's mean in the
    rows of the data's tail."""

    ramps: list[Ramp]
    covariance: Floats = np.zeros((0, 0))
    means: Floats = np.zeros(0)

    def drawn(self, rng: np.random.Generator) -> tuple["Stretch", float]:
        """A draw from its posterior, and how many times as long that makes the data's tail.

        Errors of the common function cancel in a map, so only those of the difference are drawn.
        """
        errors = normal_draw(self.covariance, rng) * [ramp.differs for ramp in self.ramps]
        pairs = zip(self.ramps, errors.tolist(), strict=True)
        ramps = [ramp._replace(error=error) for ramp, error in pairs]
        return Stretch(ramps), math.exp(self.means @ errors)

    def __call__(self, side: int, features: Floats) -> Floats:
        logs = np.zeros(len(features))
        for ramp in self.ramps:
            logs += ramp.weight(side) * ramp.at(features[:, ramp.feature])
        return np.exp(logs)

    def exported(self, parts: list[Part], as_network: bool) -> list[Sum]:
        """Each sample's stretch as a `Sum`, whose parts are appended to `parts`.

        They are networks if `as_network`, so that a map of networks stays smooth, or else trees.
        """
        if not self.ramps:
            return [Sum(1.0), Sum(1.0)]
        first, ramps = len(parts), [piece for ramp in self.ramps for piece in ramp.pieces()]
        weights = np.array([[ramp.weight(side) for ramp in ramps] for side in (0, 1)])
        if as_network:
            feature, centre, slope, *_ = map(np.array, zip(*ramps, strict=True))
            layer = (weights.astype(np.float32),), (np.zeros(2, np.float32),)
            trunk = Trunk(feature.astype(np.uint8), centre, slope, *layer)
            shift = math.ceil(trunk.reach.max()) + 1  # so that the rectifier only takes away 1/2
            parts += [
                Network(trunk, np.full(2, shift, np.float32), own)
                for own in np.eye(2, dtype=np.float32)
            ]
            return [Sum(0.5 - shift, (Term(first + side),), "exp") for side in (0, 1)]
        sums = []
        for of_side in weights:
            for used in sorted({ramp.feature for ramp in ramps}):
                parts += _lookup(ramps, used, of_side).trees()
            sums.append(Sum(0.0, tuple(map(Term, range(first, len(parts)))), "exp"))
            first = len(parts)
        return sums


def _lookup(ramps: Sequence[Ramp], feature: int, weights: Floats) -> Lookup:
    own = [(r, w) for r, w in zip(ramps, weights, strict=True) if r.feature == feature]
    marks = np.linspace(-1, 1, constants.STRETCH_CELLS + 1)
    points = np.unique([ramp.centre + marks / ramp.slope for ramp, _ in own])
    table = np.sum([weight * ramp.at(points) for ramp, weight in own], axis=0)
    return Lookup([feature], [(points[1:] + points[:-1]) / 2], table)


def fit_stretch(tails: Sequence[StageRows], copies: Sequence[float]) -> Stretch:
    """A robust regression of the rows' values, which are excesses, on groups of ramps."""
    pairs = list(zip(tails, copies, strict=True))
    if min(effective_rows(tail.weights) / own for tail, own in pairs) < constants.STRETCH_ROWS:
        return Stretch([])
    features = np.vstack([tail.features for tail in tails])
    weights = np.concatenate([counting(tail.weights) / own for tail, own in pairs])
    side = np.repeat([0.0, 1.0], [len(tail.values) for tail in tails])
    squares = weights**2 * np.repeat(copies, list(map(len, tails)))
    logs = [np.log(tail.values) for tail in tails]
    # In units of the mean of an exponential tail with the same median.
    medians = [
        weighted_quantiles(own, np.abs(t.weights), 0.5) for own, t in zip(logs, tails, strict=True)
    ]
    target = np.concatenate([own - median for own, median in zip(logs, medians, strict=True)])
    target += math.log(math.log(2))

    def design(ramps: Sequence[Ramp]) -> Floats:
        columns = (ramp.loading(side) * ramp.at(features[:, ramp.feature]) for ramp in ramps)
        return np.column_stack([1 - side, side, *columns])

    groups, chosen = _groups(features, tails[0].circles), list[Ramp]()
    threshold = 2 * math.log(max(len(groups), 1) / constants.STRETCH_FALSE_ALARMS)
    coefficients, scores, curvature = _regression(design(chosen), target, weights)
    for _ in range(min(_MOST_GROUPS, len(groups))):
        held = design(chosen)
        gains = [
            _chi2(design(group)[:, 2:], held, scores, weights, squares) - 2 * len(group) + 4
            for group in groups
        ]
        if max(gains) < threshold:
            break
        chosen += groups.pop(int(np.argmax(gains)))
        coefficients, scores, curvature = _regression(design(chosen), target, weights)
    found = zip(chosen, coefficients[2:].tolist(), strict=True)
    held = design(chosen)
    influences = np.linalg.solve(curvature, held.T * scores)[2:]  # [ramp, row]
    of_data = np.abs(weights) * side
    return Stretch(
        [ramp._replace(coefficient=coefficient) for ramp, coefficient in found],
        (influences * squares) @ influences.T,
        np.array(
            [np.average(ramp.at(features[:, ramp.feature]), weights=of_data) for ramp in chosen]
        ),
    )


def _groups(features: Floats, circles: Circles) -> list[list[Ramp]]:
    """The sets of ramps that may join: one over an input's whole range, or several over pieces."""
    groups = []
    for feature, differs in product(range(features.shape[1]), (False, True)):
        if feature in circles:
            groups += [_waves(feature, circles[feature], order, differs) for order in (1, 2)]
            continue
        ends = np.quantile(features[:, feature], constants.STRETCH_RAMPS, method="nearest").tolist()
        whole = _ramps(feature, ends[:1], differs)
        if whole:
            groups.append(whole)
        pieces = _ramps(feature, ends[1:], differs)
        if len(pieces) > 1:
            groups.append(pieces)
    return groups


def _ramps(feature: int, intervals: Sequence[Sequence[float]], differs: bool) -> list[Ramp]:
    """A ramp over each distinct interval that has a length."""
    ramps = (
        Ramp(feature, (low + high) / 2, 2 / (high - low), differs)
        for low, high in intervals
        if high - low > 1 / MAX_MAGNITUDE
    )
    return list(dict.fromkeys(ramps))


def _waves(feature: int, circle: Circle, order: int, differs: bool) -> list[Ramp]:
    """Nearly a sine and a cosine, which go `order` times round the circle."""
    quarter = circle.period / order / 4
    return [
        Ramp(feature, centre, 1 / quarter, differs, turns=2 * order)
        for centre in (circle.seam, circle.seam + quarter)
    ]


def _regression(design: Floats, logs: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The coefficients, each row's score, and the curvature.

    A score is bounded, so a wild value counts as one row.
    """
    coefficients = np.zeros(design.shape[1])
    for _ in range(_STEPS):
        ratios = np.exp(np.minimum(logs - design @ coefficients, 100))
        scores, slope = ratios / (1 + ratios / 4) - 0.7, np.mean(ratios / (1 + ratios / 4) ** 2)
        # The 1 is a prior of that size on each coefficient.
        curvature = slope * design.T @ (np.abs(weights)[:, None] * design) + np.eye(len(design.T))
        step = np.linalg.solve(curvature, design.T @ (weights * scores) - coefficients)
        coefficients += step / max(np.abs(design @ step).max(), 1)
    return coefficients, scores, curvature


def _chi2(columns: Floats, held: Floats, scores: Floats, weights: Floats, squares: Floats) -> float:
    """The score test for new columns beside those `held`. `squares` weigh each row's noise."""
    roots = np.sqrt(np.abs(weights))[:, None]
    columns = columns - held @ np.linalg.lstsq(roots * held, roots * columns, rcond=None)[0]
    gradient = columns.T @ (weights * scores)
    variance = np.mean(scores**2) * (squares * columns.T) @ columns + 1e-3 * np.eye(len(gradient))
    return float(gradient @ np.linalg.solve(variance, gradient))
