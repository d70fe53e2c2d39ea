"""Compare the samples at the data's precision, so that rounding is no mismatch.

Stored values lie on a grid and corrected ones do not, which a classifier would learn. Rounding
those is not enough, since a map that stretches one grid onto another leaves a comb. So a finely
rounded simulation is first spread over its grid's cells, and then corrected and rounded.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._model import on_atoms
from pyqmap._seeds import generator
from pyqmap._validation.precision import Precision, precision_of
from pyqmap._validation.samples import Reading, Sample, Samples
from pyqmap._validation.statistics import Floats, thinned

_COARSE = 0.05  # From this share on one value, the comb is a fault of the map and must show.


class Rounding:
    def __init__(self, qmap: QuantileMap, reading: Reading) -> None:
        self._reading, (before, after, data) = reading, reading.samples
        self._stages = {stage.target.name: stage for stage in qmap._model.stages}
        self.precisions: dict[str, Precision] = {}  # those that change a value
        self.spread: dict[str, Floats] = {}  # simulated targets, with all of their rows
        rng = generator(0)
        for name in qmap.inputs:
            stage, atoms = self._stages.get(name), self._atoms(name)
            both = [after.columns[name], data.columns[name]]
            if found := precision_of(both[1:] if stage else both, atoms):
                few = (column[thinned(len(column), 20_000)] for column in both)
                rests = (column[~on_atoms(column, atoms)] for column in few)
                if any(len(rest) and found.holds(rest) < 0.99 for rest in rests):
                    self.precisions[name] = found
            own = stage and not stage.step and precision_of([before.columns[name]], atoms)
            if own and _is_fine(values := before.columns[name], atoms):
                column, inner = reading.inputs[name], values[~on_atoms(values, atoms)]
                moved = column + (rng.random(len(column)) - 0.5) / own.points(column)
                stays = on_atoms(column, atoms) | ~np.isfinite(column)
                moved = np.where(stays, column, moved.clip(inner.min(), inner.max()))
                self.spread[name] = moved.astype(np.result_type(column, np.float32))

    def samples(self, qmap: QuantileMap) -> Samples:
        exact = self._reading.samples
        before = self._reading.as_sample(self.spread) if self.spread else exact.before
        after = self.after(qmap) if self.spread else self._sample(exact.after)
        return Samples(self._sample(before), after, self._sample(exact.data, is_data=True))

    def after(self, qmap: QuantileMap) -> Sample:
        """The simulation as this map corrects it."""
        return self._sample(self._reading.as_sample(self._reading.mapped(qmap, self.spread)))

    def columns(self, columns: Mapping[str, Any], is_data: bool = False) -> dict[str, Any]:
        rounded, rng = dict(columns), generator(1)
        for name in filter(columns.__contains__, self.precisions):
            values, stage, atoms = columns[name], self._stages.get(name), self._atoms(name)
            if stage and stage.grid and not is_data:  # or half of a finer grid would be ties
                moved = stage.grid.spread(values, rng.random(len(values)))
                values = np.where(on_atoms(values, atoms), values, moved)
            kind = np.result_type(columns[name], np.float32)
            rounded[name] = self.precisions[name].rounded(values, atoms).astype(kind)
        return rounded

    @property
    def rounders(self) -> dict[str, Callable[[Floats], Floats]]:
        return {n: partial(own.rounded, atoms=self._atoms(n)) for n, own in self.precisions.items()}

    def _sample(self, sample: Sample, is_data: bool = False) -> Sample:
        return Sample(self.columns(sample.columns, is_data), sample.weights)

    def _atoms(self, name: str) -> tuple[float, ...]:
        return self._stages[name].atoms if name in self._stages else ()


def _is_fine(values: Floats, atoms: tuple[float, ...]) -> bool:
    values = values[thinned(len(values), 20_000)]
    counts = np.unique(values[~on_atoms(values, atoms)], return_counts=True)[1]
    return bool(counts.max() < _COARSE * len(values))
