"""A first, robust fit of a target's location and width, and the choice of its space."""

from collections.abc import Callable, Sequence

import numpy as np

from pyqmap._training.learner import Floats, Sample
from pyqmap._training.shared.boosting import Booster
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.regression import Regression
from pyqmap._training.shared.spaces import Space, spaces
from pyqmap._training.shared.surface import Surface
from pyqmap._training.weighted import centre_and_width, weighted_quantiles

_MAX_STEPS = 8
_SETTLED = 0.07  # the RMS change of the log width
_MAX_NARROWING = 9.0  # of the log width, below that of the whole sample
_BLUR = 2e-3  # of a point mass, in widths
_TRIAL_ROWS = 15_000
_TRIAL_BINS = 128
_MIN_LINK_GAIN = 0.003  # in log likelihood for each row
_PILE_PRICE = 40.0  # for the share of events that clipped quantiles would pile on a bound
_FREE_SPREAD, _MAX_SPREAD = 0.25, 1.2  # of the log width behind a link
_SPREAD_PRICE = 0.2


class Trunk:
    """Surfaces for the location and the log width of `places`, the target in some space."""

    def __init__(self, pool: Pool, places: Floats) -> None:
        centres, widths = np.array([centre_and_width(places[rows]) for rows in pool.rows]).T
        self.pool, self.places = pool, _blurred(places, _BLUR * widths.min())
        self.location, self.log_width = Surface(pool, centres), Surface(pool, np.log(widths))
        self.even = Regression(pool)  # for residuals that are in widths already
        self._narrowest = pool.by_row(np.log(widths) - _MAX_NARROWING)

    def widths(self) -> Floats:
        return np.exp(np.clip(self.log_width.values, -200, 200))

    def pulls(self) -> Floats:
        return np.asarray((self.places - self.location.values) / self.widths())

    def precise(self) -> Regression:
        """For residuals in the units of `places`. A few narrow rows must not take all weight."""
        logs = np.clip(self.log_width.values, -200, 200)
        for rows in self.pool.rows:
            logs[rows] = np.maximum(logs[rows], np.quantile(logs[rows], 0.05) - 1)
        return Regression(self.pool, np.exp(-2 * logs))

    def settle(self, booster: Booster | None = None) -> None:
        """Step until the widths stay put: with curves alone, or with sheets and trees too."""
        for _ in range(_MAX_STEPS):
            pulls, before = self.pulls(), self.log_width.values.copy()
            steps = self.widths() * np.clip(pulls, -2, 2) / max(float(np.mean(abs(pulls) < 2)), 0.7)
            self.precise().step(self.location, steps, booster is not None, booster)
            # The mean is zero, and its slope in the log width one, for normal pulls.
            steps = 1.2 * np.minimum(np.log(np.abs(self.pulls()) + 0.1) + 0.33, 3)
            self.widen(steps, booster is not None, booster)
            if np.mean((self.log_width.values - before) ** 2) < _SETTLED**2:
                break

    def widen(self, steps: Floats, sheets: bool, booster: Booster | None) -> None:
        """A step of the log width, which must not vanish where the target is constant."""
        steps = np.maximum(steps, np.minimum(self._narrowest - self.log_width.values, 0))
        self.even.step(self.log_width, steps, sheets, booster)


def _blurred(places: Floats, blur: float) -> Floats:
    """Point masses as narrow normals, so that a region with one value has a shape like the rest."""
    distinct, counts = np.unique(places[:: 1 + len(places) // 20_000], return_counts=True)
    on_mass = np.isin(places, distinct[counts > max(0.005 * counts.sum(), 5)])
    places = places.copy()
    places[on_mass] += np.random.default_rng(0).normal(0, blur, on_mass.sum())
    return places


def best_space(samples: Sequence[Sample], pause: Callable[[], None]) -> Space:
    """The space in which curves for location and width explain the target best."""
    candidates = spaces(samples)
    if len(candidates) == 1:
        return candidates[0]
    trials = [_thinned(sample) for sample in samples]
    pool = Pool(trials, _TRIAL_BINS, pause)
    entropies, spreads = np.array([_trial(pool, trials, space) for space in candidates]).T
    entropies[0] -= _MIN_LINK_GAIN
    # Behind a link the width is a sum and not a product, which suits only mild variation.
    entropies += _SPREAD_PRICE * np.maximum(spreads - max(spreads[0], _FREE_SPREAD), 0)
    entropies[1:][spreads[1:] > _MAX_SPREAD] = np.inf
    return candidates[int(np.argmin(entropies))]


def _thinned(sample: Sample) -> Sample:
    size = len(sample.values)
    thin = sample.select(np.random.default_rng(0).random(size) < _TRIAL_ROWS / size)
    return thin if thin.weights.sum() > 0 else sample


def _trial(pool: Pool, samples: Sequence[Sample], space: Space) -> tuple[float, float]:
    """The target's entropy under a trunk in `space`, and how much its log width varies."""
    trunk = Trunk(pool, space.enter(np.concatenate([sample.values for sample in samples])))
    trunk.settle()
    pulls, logs = trunk.pulls(), trunk.log_width.values
    entropy = float(np.einsum("i,i", pool.signed, logs + space.log_slopes(trunk.places)))
    for rows, sample in zip(pool.rows, samples, strict=True):
        knots = weighted_quantiles(pulls[rows], pool.signed[rows], np.linspace(0.005, 0.995, 100))
        some = slice(rows.start, rows.stop, 1 + len(sample.values) // 500)
        quantiles = space.leave(trunk.location.values[some] + np.outer(knots, np.exp(logs[some])))
        piled = np.mean(quantiles != np.clip(quantiles, *sample.support))
        own = np.log(np.diff(knots) + 1e-3).mean() + _PILE_PRICE * piled
        entropy += pool.signed[rows].sum() * own
    return entropy / pool.signed.sum(), max(float(logs[rows].std()) for rows in pool.rows)
