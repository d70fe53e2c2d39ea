"""LightGBM trees, for what the effects miss, such as interactions of three or more inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest
from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.pool import Chunk, Pool
from pyqmap._training.boosters.calls import Params, as_features, dataset, settings
from pyqmap._training.boosters.columns import TreeColumns
from pyqmap._training.rows.bins import Codes
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.team import side_by_side

_FIXED = {"objective": "regression", "metric": "l2", "boost_from_average": False}


class TreeBins:
    """The thresholds at which trees may split: some of each input's, and every edge."""

    def __init__(self, candidates: Candidates, max_bins: int) -> None:
        thresholds = []
        for binned in candidates.inputs:
            edges = [e.threshold for e in candidates.edges if e.feature == binned.feature]
            stride = -(-len(binned.thresholds) // max(max_bins - 1 - len(edges), 1)) or 1
            thresholds.append(np.union1d(binned.thresholds[stride // 2 :: stride], edges))
        periodic = [binned.feature for binned in candidates.inputs if binned.period]
        self.columns = TreeColumns(thresholds, periodic)

    def __call__(self, chunk: Chunk) -> Codes:
        return chunk.memo(self, lambda c: self.columns.codes(c.features))


class BoostedTrees:
    """`unit` times the predictions of a Booster."""

    def __init__(self, booster: lightgbm.Booster, bins: TreeBins, unit: float) -> None:
        self._booster, self._bins, self._unit = booster, bins, unit
        forest = bins.columns.forest(booster)
        self.forest: Forest = replace(forest, value=forest.value * unit)

    def __call__(self, chunk: Chunk) -> Floats:
        return chunk.memo(self, self._predict)

    def _predict(self, chunk: Chunk) -> Floats:
        if not len(chunk):
            return np.empty(0)
        features = as_features(self._bins(chunk))
        return np.multiply(self._booster.predict(features, num_threads=1), self._unit, dtype=float)


class TreeGrower:
    """Grows trees on a pool, and keeps as many as help on the rows that were held out of it."""

    def __init__(self, pool: Pool, held: Pool, candidates: Candidates, user: Params) -> None:
        self._pools, self._candidates = (pool, held), candidates
        self._params = settings({**constants.TREES, **_FIXED}, user, pool.run.seed)
        self._datasets: list[lightgbm.Dataset] = []
        self.explained = 0.0  # the shares of the scores' variance that the kept trees explain

    def grow(
        self, by_row: Callable[[Chunk], tuple[Floats, Floats]], part: int, grown: int
    ) -> BoostedTrees | None:
        """Trees for one Newton step, after `grown` earlier ones, or `None` if they do not help.

        `by_row` gives each row's weighted score and curvature. A tree must explain the share
        of the scores' variance that is the price in this `part`.
        """
        pool, held = self._pools
        can_split = any(len(binned.thresholds) for binned in self._candidates.inputs)
        if not can_split or not held.sizes.any():
            return None
        scores, weights = zip(*self._gathered(by_row), strict=True)
        steps = [s / np.where(w > 0, w, np.inf) for s, w in zip(scores, weights, strict=True)]
        unit = float(np.sqrt(np.average(steps[0] ** 2, weights=weights[0])))
        if not unit > 0:
            return None
        labels, relative = [own / unit for own in steps], [w / weights[0].mean() for w in weights]
        booster = self._booster(labels, relative)

        groups = np.concatenate(held.gather(lambda chunk: chunk.groups))
        by_group = np.bincount(groups, relative[1] * labels[1])
        one_chi_square = np.square(by_group).sum() / relative[1].sum() ** 2
        losses, best = [np.average(labels[1] ** 2, weights=relative[1])], 0
        most = self._params["num_iterations"] - grown
        while len(losses) <= min(most, best + constants.PATIENCE[part]):
            pool.run.report()
            if booster.update():
                break
            losses.append(booster.eval_valid()[0][2] + constants.TREE_PRICE[part] * len(losses))
            best = int(np.argmin(losses))
        if losses[best] >= losses[0] - constants.TREE_CHI2 * one_chi_square:
            return None
        self.explained += losses[0] - losses[best]
        kept = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=best))
        return BoostedTrees(kept, self._bins, unit)

    def _gathered(self, by_row: Callable[[Chunk], Any]) -> list[NDArray[Any]]:
        """`by_row` as `[column, row]`, for up to `TREE_ROWS` training rows and for the held-out."""
        training, held = side_by_side(lambda pool: np.hstack(pool.gather(by_row)), self._pools)
        count = training.shape[1]
        kept = np.linspace(0, count - 1, min(count, constants.TREE_ROWS)).round().astype(int)
        return [training.take(kept, axis=1), held]

    def _dataset(self, codes: Codes) -> lightgbm.Dataset:
        return dataset(codes, np.zeros(codes.shape[1]), None, self._params)

    def _booster(self, labels: Sequence[Floats], weights: Sequence[Floats]) -> lightgbm.Booster:
        if not self._datasets:  # slow to make, so every step uses the same
            self._bins = TreeBins(self._candidates, self._params["max_bin"])
            codes = self._gathered(self._bins)
            # LightGBM finds the bins far sooner in a table that has each code once.
            lasts = codes[0].max(axis=1, keepdims=True)
            each = np.minimum(np.arange(lasts.max() + 1, dtype=np.uint16), lasts)
            bins = self._dataset(each).construct()
            self._datasets = side_by_side(
                lambda own: self._dataset(own).set_reference(bins).construct(), codes
            )
        for table, label, weight in zip(self._datasets, labels, weights, strict=True):
            table.set_field("label", label).set_field("weight", weight)
        training, held = self._datasets
        return lightgbm.Booster(dict(self._params), training).add_valid(held, "held out")
