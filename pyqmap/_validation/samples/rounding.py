"""Compare the samples at the data's precision, so that rounding is no mismatch.

Stored values lie on a grid and corrected ones do not, which a classifier would learn. Rounding
the corrected values is not enough: where a map stretches one grid onto another, some points get
the events of two, and others get none. So a finely rounded simulation is first spread evenly over
its grid's cells, and then corrected and rounded.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._model import on_atoms
from pyqmap._seeds import generator
from pyqmap._validation.samples.equal_bits import with_targets
from pyqmap._validation.samples.precision import PRECISION_ROWS, Precision, precision_of
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.subsets import spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData, WeightedTable
from pyqmap._weighted import Numbers

# A target with this share of its events on one value is not spread. The map should have been given
# a step for it, and spreading would hide that fault.
_COARSE = 0.05
_ALREADY_ROUNDED = 0.99  # the share of a column's values from which it needs no rounding

Rounders = Mapping[str, Callable[[Numbers], Numbers]]


class Rounding:
    """Finds which columns of `samples` to round and which to spread, and does so."""

    def __init__(
        self, qmap: QuantileMap, sim: GivenSample, samples: BeforeAfterData[WeightedTable]
    ) -> None:
        self._qmap, self._sim, self._samples = qmap, sim, samples
        self._stages = {stage.target.name: stage for stage in qmap._model.stages}
        self.precisions: dict[str, Precision] = {}  # of the columns that rounding changes
        for name in qmap.inputs:
            if name not in qmap._codebooks and (precision := self._precision_to_apply(name)):
                self.precisions[name] = precision
        self.spread: dict[str, Numbers] = {}  # simulated targets, with every flat row
        rng = generator(0)
        for name in self._stages:
            if precision := self._precision_to_spread(name):
                self.spread[name] = self._spread_over_cells(name, precision, rng)
                self._keep_orders(name)

    def samples(self) -> BeforeAfterData[WeightedTable]:
        """The three samples, spread and rounded."""
        before, after, data = self._samples
        if self.spread:
            before = self._sim_with(self.spread)
            after = self._sim_with(self._sim.mapped(self._qmap, self.spread))
        return BeforeAfterData(
            self._rounded_table(before),
            self._rounded_table(after),
            self._rounded_table(data, is_data=True),
        )

    def corrected_by(self, replica: QuantileMap) -> WeightedTable:
        """The simulation, spread, corrected by another map of the same inputs, and rounded."""
        return self._rounded_table(self._sim_with(self._sim.mapped(replica, self.spread)))

    def rounded(self, columns: Mapping[str, Any], is_data: bool = False) -> dict[str, Any]:
        """The columns, each at its precision if it has one."""
        rounded, rng = dict(columns), generator(1)
        for name, precision in self.precisions.items():
            if name not in columns:
                continue
            values, stage, atoms = columns[name], self._stages.get(name), self._atoms(name)
            if stage and stage.own.grid and not is_data:
                # Points of the map's grid may lie halfway between two of the data's. Spreading
                # them over their cells sends half of their events each way.
                moved = stage.own.grid.spread(values, rng.random(len(values)))
                values = np.where(on_atoms(values, atoms), values, moved)
            dtype = np.result_type(columns[name], np.float32)
            rounded[name] = precision.rounded(values, atoms).astype(dtype)
        return rounded

    @property
    def rounders(self) -> Rounders:
        """For each column that has a precision, a function that rounds values to it."""
        return {
            name: partial(precision.rounded, atoms=self._atoms(name))
            for name, precision in self.precisions.items()
        }

    def _precision_to_apply(self, name: str) -> Precision | None:
        """For a target the data's precision, and for a control the coarser of the two samples'.

        None if there is none, or if rounding to it would change neither sample.
        """
        after, data = self._samples.after.columns[name], self._samples.data.columns[name]
        atoms = self._atoms(name)
        precision = precision_of([data] if name in self._stages else [after, data], atoms)
        if precision is None:
            return None
        for column in after, data:
            values = column[spaced_rows(len(column), PRECISION_ROWS)]
            values = values[~on_atoms(values, atoms)]
            if len(values) and precision.share_rounded(values) < _ALREADY_ROUNDED:
                return precision
        return None

    def _precision_to_spread(self, name: str) -> Precision | None:
        """The simulation's precision of a target, if it is fine and the map has no step for it."""
        if self._stages[name].own.grid or self._bounds_a_step(name):
            return None
        column, atoms = self._samples.before.columns[name], self._atoms(name)
        precision = precision_of([column], atoms)
        if precision is None:
            return None
        values = column[spaced_rows(len(column), PRECISION_ROWS)]
        _, counts = np.unique(values[~on_atoms(values, atoms)], return_counts=True)
        return precision if counts.max() < _COARSE * len(values) else None

    def _bounds_a_step(self, name: str) -> bool:
        """Whether a later target with a step is compared with this one, and could not follow it."""
        index, frames = self._qmap.inputs.index(name), self._qmap._model.frames
        return any(own and own.grid and index in dict(own.orders) for own in frames)

    def _spread_over_cells(
        self, name: str, precision: Precision, rng: np.random.Generator
    ) -> Numbers:
        """Each value off the atoms moves at random within its cell and the target's range."""
        usable, atoms = self._samples.before.columns[name], self._atoms(name)
        off_atoms = usable[~on_atoms(usable, atoms)]
        column = self._sim.inputs_to_map(self._qmap)[name]
        moved = column + (rng.random(len(column)) - 0.5) / precision.points(column)
        stays = on_atoms(column, atoms) | ~np.isfinite(column)
        moved = np.where(stays, column, moved.clip(off_atoms.min(), off_atoms.max()))
        return np.asarray(moved, np.result_type(column, np.float32))

    def _keep_orders(self, name: str) -> None:
        """Spread values stay equal where they were, and none passes the input that bounds it."""
        frame, given = self._stages[name].frame, self._sim.inputs
        for index, sign in frame.orders if frame else ():
            other = self._qmap.inputs[index]
            own, limit = self.spread[name], self.spread.get(other, given[other])
            was_kept = sign * given[name] >= sign * given[other]
            is_tied = (given[name] == given[other]) | (was_kept & (sign * own < sign * limit))
            self.spread[name] = np.where(is_tied, limit, own).astype(own.dtype)

    def _sim_with(self, targets: Mapping[str, Any]) -> WeightedTable:
        """The simulation with other values for some targets, which have every flat row."""
        return with_targets(self._samples.before, self._sim.usable(targets).columns, self._stages)

    def _rounded_table(self, sample: WeightedTable, is_data: bool = False) -> WeightedTable:
        return WeightedTable(self.rounded(sample.columns, is_data), sample.weights)

    def _atoms(self, name: str) -> tuple[float, ...]:
        return self._stages[name].own.atoms if name in self._stages else ()
