"""Check the parameters that a user gives for LightGBM."""

import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyqmap._model.limits import MAX_TREE_LEAVES
from pyqmap._training.boosters.names import MAIN_NAMES

_SIZES = {"max_bin": 65_535, "num_leaves": MAX_TREE_LEAVES}  # the greatest; the least is 2

# Why a parameter cannot be set.
_REASONS = {
    "objective alpha metric num_class reg_sqrt boost_from_average is_unbalance "
    "scale_pos_weight sigmoid": "pyqmap chooses the loss; set the levels with alphas=",
    "num_threads": "use threads= of fit",
    "early_stopping_round early_stopping_min_delta first_metric_only": (
        "the shared fit stops early by itself, and the plain recipe holds out no rows"
    ),
    "linear_tree": "the kernels need constant leaves",
    "categorical_feature": "controls are ordered numbers; code a category as an integer",
    "monotone_constraints": "a quantile here is not one Booster's output",
    "zero_as_missing use_missing": "rows with a missing value are dropped",
    "max_bin_by_feature min_data_in_bin forcedbins_filename forcedsplits_filename "
    "bin_construct_sample_cnt feature_pre_filter enable_bundle is_enable_sparse": (
        "pyqmap bins the controls itself; only max_bin applies"
    ),
    "device_type tree_learner num_machines machines machine_list_filename": (
        "trees are grown on the CPU; spread a fit with executor="
    ),
    "task config data valid input_model output_model label_column weight_column "
    "group_column ignore_column": "it belongs to LightGBM's command line",
}
_REFUSED = {name: reason for names, reason in _REASONS.items() for name in names.split()}
# Values of refused parameters that only say what pyqmap does anyway.
_IMPLIED = {
    "objective": "quantile",
    "metric": "quantile",
    "linear_tree": False,
    "device_type": "cpu",
    "num_threads": 1,
}


def checked_params(given: Mapping[str, Any], *, shared: bool) -> dict[str, Any]:
    """`given` under LightGBM's main names, as plain Python values."""
    params: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for alias, value in given.items():
        if alias not in MAIN_NAMES:
            close = difflib.get_close_matches(alias, MAIN_NAMES, n=1)
            remedy = f"did you mean {close[0]}?" if close else "see LightGBM's list of parameters"
            raise ValueError(f"{alias}={value!r} is not a parameter of LightGBM; {remedy}")
        name = MAIN_NAMES[alias]
        if spelled.setdefault(name, alias) != alias:
            raise ValueError(f"{spelled[name]} and {alias} are one parameter; give only one")
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if value is None or (name in _IMPLIED and value == _IMPLIED[name]):
            continue
        if not isinstance(value, int | float | str | list | tuple):
            raise TypeError(f"{alias} is {value!r}; use a number, a string or a list")
        if problem := _REFUSED.get(name) or _problem(name, value, shared):
            raise ValueError(f"Trees cannot take {alias}={value!r}: {problem}")
        params[name] = value
    return params


def _problem(name: str, value: object, shared: bool) -> str | None:
    """What is wrong with the value of a parameter that pyqmap itself reads."""
    if name == "num_iterations" and not (isinstance(value, int) and value >= 1):
        return "use a whole number of at least 1"
    if name in _SIZES and not (isinstance(value, int) and 2 <= value <= _SIZES[name]):
        return f"use a whole number from 2 to {_SIZES[name]}"
    if name == "learning_rate" and not (isinstance(value, int | float) and 0 < value <= 1):
        return "use a number above 0 and at most 1"
    if name == "boosting" and shared and value not in ("gbdt", "gbrt", "goss"):
        return "the shared fit stops early, which needs 'gbdt'; add shared=False"
    return None
