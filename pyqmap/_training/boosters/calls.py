"""The calls into LightGBM that every recipe shares.

Each Booster trains on one thread, and Python threads run several at once. So the trees never
depend on `threads`, and OpenMP, which hangs in a forked process, never starts a team.
"""

from collections.abc import Mapping
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from pyqmap._training.rows.bins import Codes
from pyqmap._training.rows.sample import Floats

Params = Mapping[str, Any]

_MAX_BINS = 255
_FIXED = {
    "num_threads": 1,
    "deterministic": True,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "use_missing": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
}


def settings(defaults: Params, user: Params, seed: int) -> dict[str, Any]:
    """A recipe's parameters under the user's, and both under those that pyqmap relies on."""
    layout = {} if user.get("force_row_wise") else {"force_col_wise": True}
    return {
        "verbosity": -1,
        "max_bin": _MAX_BINS,
        "seed": seed,
        **defaults,
        **user,
        **layout,
        **_FIXED,
    }


def as_features(codes: Codes) -> NDArray[np.float32]:
    """Rows for LightGBM, from `[input, row]` bin numbers."""
    return codes.T.astype(np.float32)


def dataset(
    codes: Codes, labels: Floats, weights: Floats | None, params: Params
) -> lightgbm.Dataset:
    return lightgbm.Dataset(as_features(codes), labels, weight=weights, params=dict(params))
