"""Cut each periodic column open at one point, so that the checks can read it as a line.

A control is cut at the map's seam. A target is cut opposite the data's mean direction, so that its
median is the middle of its peak, and its tails are the directions furthest from there.
"""

import math
from dataclasses import replace

import numpy as np

from pyqmap._model import Model, on_atoms
from pyqmap._validation.samples.equal_bits import snapped
from pyqmap._validation.samples.table import WeightedTable


class OpenedCircles:
    def __init__(self, model: Model, data: WeightedTable) -> None:
        self._stages = {stage.target.name: stage for stage in model.stages}
        self._circles = {own.name: own._circle for own in model.controls if own._circle}
        self._kept: dict[str, list[float]] = {}  # a target's atoms and sentinels keep their values
        for index, (name, stage) in enumerate(self._stages.items(), start=len(model.controls)):
            if stage.frame and (circle := stage.frame.circle):
                sentinels = [own.value for own in stage.frame.sentinels if own.input == index]
                self._kept[name] = [*stage.frame.atoms, *sentinels]
                angles = data[name].select(~on_atoms(data.columns[name], self._kept[name]))
                turns = angles.values.astype(np.float64) / circle.period
                mean = np.sum(angles.weights * np.exp(math.tau * 1j * turns))
                centre = stage.frame.intervals[1].wrap(circle.period * np.angle(mean) / math.tau)
                self._circles[name] = replace(circle, seam=float(centre) - circle.period / 2)

    def __call__(self, sample: WeightedTable) -> WeightedTable:
        """The sample with every periodic column in its one interval."""
        columns = dict(sample.columns)
        for name, circle in self._circles.items():
            values = columns[name]
            wrapped = np.where(
                on_atoms(values, self._kept.get(name, ())), values, circle.wrap(values)
            )
            columns[name] = wrapped.astype(values.dtype)
            if name in self._stages:
                columns[name] = snapped(columns[name], self._stages[name])
        return WeightedTable(columns, sample.weights)
