"""The finished stage on rows of its samples, computed by the engine that will apply it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import Engines, backends
from pyqmap._model import Model, Side, Stage, Sum, plain_controls
from pyqmap._training.rows.groups import copies_in
from pyqmap._training.rows.sample import Floats, StageRows


class Marks(NamedTuple):
    """Each row's quantiles at the outermost two levels of each end, and at the middle one."""

    first: Floats
    second: Floats
    middle: Floats  # where a search begins
    last_but_one: Floats
    last: Floats


def marked_levels(count: int) -> list[int]:
    """Which of `count` levels are those of `Marks`."""
    return [0, min(1, count - 1), (count - 1) // 2, max(count - 2, 0), count - 1]


def copies_of(sample: StageRows, marks: Marks) -> float:
    """How many rows count as one event.

    Near copies lie on the same side of their middle quantile, which shows in their group's sum.
    """
    above = sample.values > marks.middle
    scores = sample.weights * (above - np.average(above, weights=np.abs(sample.weights)))
    return float(copies_in(np.bincount(sample.groups, scores).astype(float), scores @ scores))


class Fitted:
    """Computes a stage's `Marks` for rows of either sample. It can be sent to a cluster."""

    def __init__(self, stage: Stage, n_inputs: int) -> None:
        def marked(side: Side) -> Side:
            levels = tuple(side.levels[k] for k in marked_levels(len(side.levels)))
            return replace(side, levels=levels)

        own = stage.in_places()
        self._marks = StageQuantiles(
            replace(own, sim=marked(own.sim), data=marked(own.data)), n_inputs
        )
        self._warps = [stage.sim.warp, stage.data.warp]
        self._weights = [
            StageSums(stage, warp.weights if warp else (), n_inputs) for warp in self._warps
        ]

    def __call__(self, side: int, rows: StageRows) -> tuple[StageRows, Marks]:
        """The rows and their marks. If the side has a warp, the rows' values go through it."""
        marks = Marks(*self._marks(side, rows.features).T)
        if (warp := self._warps[side]) is None:
            return rows, marks
        weights = self._weights[side](rows.features).T
        places = [np.interp(rows.values, warp.values, table) for table in warp.tables]
        mixed = np.average(places, axis=0, weights=weights.clip(1e-100, 1e100))
        return replace(rows, values=mixed, support=(-np.inf, np.inf)), marks


class StageQuantiles:
    """Computes one stage's quantiles, `(n, levels)`, from `(n, inputs)` features."""

    def __init__(self, stage: Stage, n_inputs: int) -> None:
        count, target = len(stage.sim.levels), replace(stage.target, name="target")
        names, alphas = map(str, range(n_inputs)), ((k + 0.5) / count for k in range(count))
        self._model = Model(plain_controls(*names), tuple(alphas), (replace(stage, target=target),))

    def __call__(self, side: int, features: Floats, threads: int = 1) -> Floats:
        call = run.Call(self._model, self._engines.on(backends()[0]), threads)
        columns = [*features.T, np.zeros(len(features))]
        return np.asarray(run.quantiles(call, columns, side == 1)[0])

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model}

    @cached_property
    def _engines(self) -> Engines:
        return Engines(self._model)


class StageSums:
    """Computes some sums of a stage, `(n, sums)`, from `(n, inputs)` features."""

    def __init__(self, stage: Stage, sums: Sequence[Sum], n_inputs: int) -> None:
        self._each = [StageQuantiles(stage.of_one_sum(total), n_inputs) for total in sums]

    def __call__(self, features: Floats) -> Floats:
        return np.hstack([np.empty((len(features), 0)), *(own(0, features) for own in self._each)])
