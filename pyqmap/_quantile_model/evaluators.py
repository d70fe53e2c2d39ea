"""From finite `(n, m)` inputs to `(n, N)` quantiles that never cross."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import kernels_for
from pyqmap._engine.plan import Plan
from pyqmap._model import Model
from pyqmap._threads import resolve_threads
from pyqmap._training.learner import Floats


class ByKernels:
    """One side of a model of one stage."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, features: Floats) -> Floats:
        call = run.Call(self._plan, kernels_for("auto"), resolve_threads(None))
        return np.asarray(run.quantiles(call, [*features.T, np.zeros(len(features))], False)[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self._model)


class BySorting:
    """Any function, with its quantiles put in order and within bounds."""

    def __init__(self, function: Callable[[Floats], Floats], bounds: tuple[float, float]) -> None:
        self._function, self._bounds = function, bounds

    def __call__(self, features: Floats) -> Floats:
        return np.clip(np.sort(self._function(features), axis=1), *self._bounds)
