"""LightGBM trees, for what the effects miss, such as interactions of three or more inputs."""

from collections.abc import Callable
from dataclasses import replace

import lightgbm
import numpy as np

from pyqmap._model import Forest
from pyqmap._training import constants
from pyqmap._training.bins import Codes, bin_codes
from pyqmap._training.boosters import Params, as_features, dataset, forest_of, settings
from pyqmap._training.learner import Floats
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.pool import Chunk, Pool

_FIXED = {"objective": "regression", "metric": "l2", "boost_from_average": False}


class TreeBins:
    """The thresholds at which trees may split: some of each input's, and every edge."""

    def __init__(self, candidates: Candidates, max_bins: int) -> None:
        self.thresholds = []
        for binned in candidates.inputs:
            edges = [e.threshold for e in candidates.edges if e.feature == binned.feature]
            stride = -(-len(binned.thresholds) // max(max_bins - 1 - len(edges), 1)) or 1
            self.thresholds.append(np.union1d(binned.thresholds[stride // 2 :: stride], edges))

    def __call__(self, chunk: Chunk) -> Codes:
        return chunk.memo(self, lambda c: bin_codes(c.features, self.thresholds))


class BoostedTrees:
    """`unit` times the predictions of a Booster."""

    def __init__(self, booster: lightgbm.Booster, bins: TreeBins, unit: float) -> None:
        self._booster, self._bins, self._unit = booster, bins, unit
        forest = forest_of(booster, bins.thresholds)
        self.forest: Forest = replace(forest, value=forest.value * unit)

    def __call__(self, chunk: Chunk) -> Floats:
        return chunk.memo(self, self._predict)

    def _predict(self, chunk: Chunk) -> Floats:
        if not len(chunk):
            return np.empty(0)
        features = as_features(self._bins(chunk))
        return np.multiply(self._booster.predict(features, num_threads=1), self._unit, dtype=float)


class TreeGrower:
    """Grows trees on most of the groups of rows, and keeps as many as help on the rest."""

    def __init__(self, pool: Pool, candidates: Candidates, user: Params, seed: int) -> None:
        self._pool, self._candidates = pool, candidates
        self._params = settings({**constants.TREES, **_FIXED}, user, seed)
        groups = np.concatenate(pool.gather(lambda chunk: chunk.groups))
        self._held = (groups.astype(np.int64) + seed) % constants.HELD_OUT_FOLDS == 0
        self._held_groups = groups[self._held]
        self._datasets: list[lightgbm.Dataset] = []

    def grow(
        self, by_row: Callable[[Chunk], tuple[Floats, Floats]], part: int, grown: int
    ) -> BoostedTrees | None:
        """Trees for one Newton step, after `grown` earlier ones, or `None` if they do not help.

        `by_row` gives each row's weighted score and curvature. A tree must explain the share
        of the scores' variance that is the price in this `part`.
        """
        can_split = any(len(binned.thresholds) for binned in self._candidates.inputs)
        if not can_split or self._held.all() or not self._held.any():
            return None
        scores, weights = map(np.concatenate, zip(*self._pool.gather(by_row), strict=True))
        steps = scores / np.where(weights > 0, weights, np.inf)
        unit = float(np.sqrt(np.average(steps**2, weights=weights)))
        if not unit > 0:
            return None
        labels, weights = steps / unit, weights / weights.mean()
        booster = self._booster(labels, weights)

        held_labels, held_weights = labels[self._held], weights[self._held]
        by_group = np.bincount(self._held_groups, held_weights * held_labels)
        one_chi_square = np.square(by_group).sum() / held_weights.sum() ** 2
        losses = [np.average(held_labels**2, weights=held_weights)]
        most, best = self._params["num_iterations"] - grown, 0
        while len(losses) <= min(most, best + constants.PATIENCE[part]):
            self._pool.progress.report()
            if booster.update():
                break
            losses.append(booster.eval_valid()[0][2] + constants.TREE_PRICE[part] * len(losses))
            best = int(np.argmin(losses))
        if losses[best] >= losses[0] - constants.TREE_CHI2 * one_chi_square:
            return None
        kept = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=best))
        return BoostedTrees(kept, self._bins, unit)

    def _booster(self, labels: Floats, weights: Floats) -> lightgbm.Booster:
        folds = ~self._held, self._held
        if not self._datasets:  # slow to make, so every step uses the same
            self._bins = TreeBins(self._candidates, self._params["max_bin"])
            codes = np.concatenate(self._pool.gather(self._bins), axis=1)
            # LightGBM finds the bins far sooner in a table that has each code once.
            lasts = codes[:, folds[0]].max(axis=1, keepdims=True)
            each = np.minimum(np.arange(lasts.max() + 1, dtype=np.uint16), lasts)
            bins = dataset(each, np.zeros(each.shape[1]), None, self._params)
            tables = (dataset(codes[:, rows], labels[rows], None, self._params) for rows in folds)
            self._datasets = [table.set_reference(bins).construct() for table in tables]
        for table, rows in zip(self._datasets, folds, strict=True):
            table.set_field("label", labels[rows]).set_field("weight", weights[rows])
        training, held = self._datasets
        return lightgbm.Booster(dict(self._params), training).add_valid(held, "held out")
