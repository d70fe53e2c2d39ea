"""Trees that tell two samples apart, for the closure report."""

from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest
from pyqmap._training.boosters.text import read_booster

Floats = NDArray[np.float64]

_MAX_TREES = 150
_PATIENCE = 8


class Labelled(NamedTuple):
    features: Floats  # (n, m)
    labels: Floats  # 0 or 1
    weights: Floats  # not negative, and near 1


def fit_log_odds(training: Labelled, stopping: Labelled) -> Forest | None:
    """The log of the odds of label 1, or `None` if no feature can be split.

    Trees are added while the loss on `stopping` falls.
    """

    def gradients(scores: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
        chance = 0.5 + 0.5 * np.tanh(scores / 2)
        gradient = training.weights * (chance - training.labels)
        return gradient, training.weights * chance * (1 - chance)

    def loss(scores: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        losses = np.logaddexp(0, scores) - stopping.labels * scores
        return "loss", float((stopping.weights * losses).sum()), False

    params: dict[str, Any] = {
        "metric": "none",
        "learning_rate": 0.2,
        "num_leaves": 16,
        "min_data_in_leaf": int(np.clip(len(training.labels) // 50, 5, 100)),
        "lambda_l2": 5,
        "max_delta_step": 2,
        "bin_construct_sample_cnt": 50_000,
        "feature_pre_filter": False,
        "use_missing": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,  # OpenMP hangs in a forked process
        "verbosity": -1,
    }
    rows = lightgbm.Dataset(training.features, training.labels, params=params).construct()
    if not any(rows.feature_num_bin(feature) > 1 for feature in range(rows.num_feature())):
        return None
    booster = lightgbm.train(
        params | {"objective": gradients},
        rows,
        _MAX_TREES,
        valid_sets=[rows.create_valid(stopping.features, stopping.labels)],
        feval=loss,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
    return read_booster(booster.model_to_string()).forest
