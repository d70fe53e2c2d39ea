"""A model from Boosters that the user trained, one for each level and side."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._model import (
    Intervals,
    Model,
    Side,
    Stage,
    Sum,
    Target,
    Term,
    checked_alphas,
    plain_controls,
)
from pyqmap._model.limits import MAX_FILE_BYTES, MAX_INPUTS
from pyqmap._training.boosters.text import BoosterText, check_start, read_booster
from pyqmap._version import __version__


def import_boosters(
    sim_boosters: Iterable[Any],
    data_boosters: Iterable[Any],
    alphas: ArrayLike,
    controls: tuple[str, ...],
    target: Target,
) -> Model:
    target = _resolved(target)
    given = checked_alphas(alphas, any_order=True)
    if len(controls) >= MAX_INPUTS:
        raise ValueError(f"x and y name {len(controls) + 1} inputs; the limit is {MAX_INPUTS}")
    order = np.argsort(given).tolist()
    sides = [
        _read_side(boosters, argument, given, controls)
        for boosters, argument in ((sim_boosters, "sim_boosters"), (data_boosters, "data_boosters"))
    ]
    sim, data = ([side[index] for index in order] for side in sides)
    levels = tuple(given[index] for index in order)
    sums = tuple(Sum(terms=(Term(part),)) for part in range(2 * len(levels)))
    stage = Stage(
        target,
        parts=tuple(booster.forest for booster in sim + data),
        sim=Side(sums[: len(levels)]),
        data=Side(sums[len(levels) :]),
        margins=_margins(
            levels, sorted((s.mean + d.mean) / 2 for s, d in zip(sim, data, strict=True))
        ),
        routes_missing=True,
    )
    provenance = {"pyqmap": __version__, "learner": {"name": "from_lightgbm"}}
    by_control = zip(*(booster.ranges for booster in sim + data), strict=True)
    coverage = (*map(Intervals.common, by_control), Intervals())
    return Model(
        plain_controls(*controls), levels, (stage,), provenance=provenance, coverage=coverage
    )


def _resolved(target: Target) -> Target:
    for setting in "atoms", "step", "period", "relative_to":
        value = getattr(target, setting) or None
        if value not in (None, "auto"):
            raise ValueError(
                f"y has {setting}={value!r}, which imported Boosters cannot model; "
                "leave it out, or use pyqmap.fit"
            )
    bounds = None if target.bounds == "auto" else target.bounds
    return replace(target, bounds=bounds, atoms=(), step=None)


def _read_side(
    boosters: Iterable[Any], argument: str, alphas: Sequence[float], controls: Sequence[str]
) -> list[BoosterText]:
    if isinstance(boosters, str | dict | set) or not isinstance(boosters, Iterable):
        raise TypeError(
            f"{argument} is a {type(boosters).__name__}; "
            "use a list with a Booster or a model file for each alpha"
        )
    boosters = list(boosters)
    if len(boosters) != len(alphas):
        raise ValueError(
            f"{argument} has {len(boosters)} entries, but alphas has {len(alphas)}; "
            "give one Booster for each alpha"
        )
    side = []
    for level, (source, alpha) in enumerate(zip(boosters, alphas, strict=True)):
        is_file = isinstance(source, str | os.PathLike)
        label = f"{argument}[{level}]" + (f" ({os.fspath(source):.200})" if is_file else "")
        try:
            booster = read_booster(_file_text(source) if is_file else _text(source, label))
            _check_features(booster.feature_names, controls)
            # LightGBM records its parameters to six digits.
            if booster.alpha is not None and not math.isclose(booster.alpha, alpha, rel_tol=1e-5):
                raise ValueError(
                    f"it was trained with alpha={booster.alpha}, but alphas[{level}] is {alpha}; "
                    "list the Boosters and their alphas in the same order"
                )
        except ValueError as error:
            raise ValueError(f"cannot import {label}: {error}") from None
        side.append(booster)
    return side


def _file_text(path: str | os.PathLike[str]) -> str:
    if os.fspath(path).startswith("tree\n"):
        raise ValueError("it is a model's text; pass the Booster itself, or a file's path")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        check_start(start := file.read(5))  # so that a large foreign file is not read
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES} bytes")
        return start + file.read()


def _text(source: Any, label: str) -> str:
    booster = getattr(source, "booster_", source)  # scikit-learn's interface wraps one
    if not hasattr(booster, "model_to_string"):
        raise TypeError(
            f"{label} is a {type(source).__name__}; "
            "use a Booster, an LGBMRegressor that has been fitted, or a file's path"
        )
    return str(booster.model_to_string())  # up to best_iteration, as `predict` is


def _check_features(features: Sequence[str], controls: Sequence[str]) -> None:
    if len(features) != len(controls):
        raise ValueError(
            f"it has {len(features)} features, {list(features)!s:.400}, but x has {len(controls)}; "
            "name each of them in x"
        )
    for feature, control in zip(features, controls, strict=True):
        spelled = control.replace(" ", "_")  # as LightGBM writes it
        if spelled != feature and spelled in features:
            raise ValueError(
                f"its features are {list(features)!s:.400}, but x is {list(controls)}; "
                "give x in the Boosters' order"
            )


def _margins(alphas: Sequence[float], typical: Sequence[float]) -> tuple[float, float]:
    """Twice the mean excess of an exponential tail through the two outermost typical quantiles."""
    if len(alphas) < 2:
        return 0.0, 0.0
    low = (typical[1] - typical[0]) / math.log1p((alphas[1] - alphas[0]) / alphas[0])
    high = (typical[-1] - typical[-2]) / math.log1p((alphas[-1] - alphas[-2]) / (1 - alphas[-1]))
    return 2 * low, 2 * high
