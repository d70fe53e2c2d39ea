"""From finite `(n, m)` inputs and any `k` levels to `(n, k)` quantiles that never cross."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import Engines
from pyqmap._model import Model
from pyqmap._threads import resolve_threads
from pyqmap._training.learner import Floats

Evaluator = Callable[[Floats, Floats], Floats]


class ByKernels:
    """One side of a model of one stage, linear between its levels and constant beyond them."""

    def __init__(self, model: Model) -> None:
        self._model, self._engines = model, Engines(model)

    def __call__(self, features: Floats, levels: Floats) -> Floats:
        call = run.Call(self._model, self._engines.on("auto"), resolve_threads(None))
        table = run.quantiles(call, [*features.T, np.zeros(len(features))], False)[0]
        places = np.interp(levels, self._model.alphas, np.arange(table.shape[1]))
        lower, upper = table[:, np.floor(places).astype(int)], table[:, np.ceil(places).astype(int)]
        return np.asarray(np.minimum(lower + places % 1 * (upper - lower), upper))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)


class BySorting:
    """A function whose quantiles may cross, with those put in order and within bounds."""

    def __init__(self, function: Evaluator, bounds: tuple[float, float]) -> None:
        self._function, self._bounds = function, bounds

    def __call__(self, features: Floats, levels: Floats) -> Floats:
        ordered = np.sort(self._function(features, levels), axis=1)
        return np.clip(ordered[:, levels.argsort().argsort()], *self._bounds)
