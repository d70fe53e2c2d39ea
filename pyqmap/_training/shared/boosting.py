"""Add trees for what curves and sheets miss: edges, boxes, and interactions of many features."""

import threading
from dataclasses import replace
from typing import NamedTuple

import lightgbm
import numpy as np

from pyqmap._model import Forest
from pyqmap._training.boosters import Params, dataset, forest_of, settings
from pyqmap._training.learner import Floats
from pyqmap._training.shared.pool import Pool

_FIXED = {"objective": "regression", "metric": "l2", "boost_from_average": False}
_DEFAULTS = {"num_iterations": 300, "min_data_in_leaf": 30, "lambda_l2": 10.0, **_FIXED}
_HELD_OUT = 0.2
_PATIENCE = 4
_MIN_GAIN = 6.0  # in χ² on the held-out rows; noise reaches it about one time in twenty


class Growth(NamedTuple):
    """What kind of trees to add."""

    params: Params
    price: float  # the mean square, in widths, by which a tree must improve the fit


class Booster:
    """Grows trees on most of a pool's rows, and keeps as many as help on the rest."""

    def __init__(self, pool: Pool, user: Params, seed: int) -> None:
        self._pool, self._user, self._seed = pool, user, seed
        held = np.random.default_rng([seed, 1]).random(len(pool.weights)) < _HELD_OUT
        self._rows = np.flatnonzero(~held), np.flatnonzero(held)
        self._usable = bool(pool.features) and all(map(len, self._rows))
        self._local = threading.local()

    def grow(
        self, residuals: Floats, weights: Floats, growth: Growth, grown: int
    ) -> tuple[Forest, Floats] | None:
        """A forest for `residuals` and its value on each row, after `grown` earlier trees."""
        weighted = weights * residuals
        squares = float(np.einsum("i,i", weighted, residuals))
        if not (self._usable and squares > 0):
            return None
        params = settings({**_DEFAULTS, **growth.params}, self._user, self._seed)
        unit = np.sqrt(squares / weights.sum())
        labels, weights = residuals / unit, weights / weights.mean()
        booster = self._booster(labels, weights, params)

        held = self._rows[1]
        noise = np.square(weights * labels).mean() / weights[held].sum()
        to_beat = np.average(labels[held] ** 2, weights=weights[held]) - _MIN_GAIN * noise
        price = growth.price * self._pool.total / squares
        losses: list[float] = []
        best = 0
        while len(losses) < min(params["num_iterations"] - grown, best + _PATIENCE):
            self._pool.pause()
            if booster.update():
                break
            losses.append(booster.eval_valid()[0][2] + price * (len(losses) + 1))
            best = 1 + int(np.argmin(losses))
        if not losses or losses[best - 1] >= to_beat:
            return None
        for _ in losses[best:]:
            booster.rollback_one_iter()
        forest = forest_of(booster, self._pool.bins)
        return replace(forest, value=forest.value * unit), self._scores(booster) * unit

    def _booster(self, labels: Floats, weights: Floats, params: Params) -> lightgbm.Booster:
        if not hasattr(self._local, "datasets"):  # slow to make, so each thread keeps its own
            codes = self._pool.bins.codes
            training, held_out = (dataset(codes[:, r], labels[r], None, params) for r in self._rows)
            held_out.set_reference(training)
            self._local.datasets = training.construct(), held_out.construct()
        training, held_out = self._local.datasets
        for table, rows in zip(self._local.datasets, self._rows, strict=True):
            table.set_field("label", labels[rows]).set_field("weight", weights[rows])
        return lightgbm.Booster(dict(params), training).add_valid(held_out, "held out")

    def _scores(self, booster: lightgbm.Booster) -> Floats:
        """The predictions on every row, which LightGBM already holds."""
        scores, rows = np.empty(len(self._pool.weights)), iter(self._rows)

        def keep(predictions: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            scores[next(rows)] = predictions
            return "", 0.0, False

        booster.eval_train(keep)
        booster.eval_valid(keep)
        return scores
