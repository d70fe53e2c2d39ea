"""Whether two stages put every simulated event at the same place among their quantiles."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from pyqmap._model.calibration import Model, Stage
from pyqmap._model.side import Sum, Term


def same_simulation(first: Model, second: Model) -> list[bool]:
    """For each stage, whether the two models differ there in nothing but the data's side."""
    if _of_all_stages(first) != _of_all_stages(second):
        return [False] * len(first.stages)
    pairs = zip(first.stages, second.stages, strict=True)
    return [_are_equal(_without_data(one), _without_data(other)) for one, other in pairs]


def _of_all_stages(model: Model) -> tuple[Any, ...]:
    """What every stage depends on. An angle's sentinels are not wrapped, for any stage or draw."""
    sentinels = [frame.sentinels if frame and frame.circle else () for frame in model.frames]
    return model.alphas, model.circles, sentinels, model.seed, model.inverted


def _without_data(stage: Stage) -> list[Any]:
    """All that the stage says of the simulation. Its parts are numbered in the order of use."""
    numbers: dict[int, int] = {}

    def renumbered(total: Sum) -> Sum:
        terms = (Term(numbers.setdefault(p, len(numbers)), factor) for p, factor in total.terms)
        return replace(total, terms=tuple(terms))

    sim = stage.sim.with_sums(renumbered)
    rest = [getattr(stage, f.name) for f in fields(stage) if f.name not in ("parts", "sim", "data")]
    return [sim, *rest, *(stage.parts[part] for part in numbers)]


def _are_equal(first: Any, second: Any) -> bool:
    """By value, also for the forests and networks, which `==` takes by identity."""
    if first is second:
        return True
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    if is_dataclass(first) and type(first) is type(second):
        return all(
            _are_equal(getattr(first, f.name), getattr(second, f.name)) for f in fields(first)
        )
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    return bool(first == second)
