"""From the user's tables to three samples that can be compared value by value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._map import QuantileMap
from pyqmap._model import Stage, on_atoms
from pyqmap._tables import Table, read_sample
from pyqmap._usable import RowFilter, warn_of_losses
from pyqmap._validation.statistics import Floats
from pyqmap._weighted import Weighted


@dataclass(frozen=True)
class Sample:
    """Flat columns, with a row for each event, or for each object of a jagged table."""

    columns: Mapping[str, Floats]
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, name: str) -> Weighted:
        return Weighted(self.columns[name], self.weights)

    def select(self, rows: NDArray[Any] | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return type(self)(columns, self.weights[rows])

    def times(self, factors: Floats) -> Self:
        return replace(self, weights=self.weights * factors)


class Samples(NamedTuple):
    """The simulation before and after the correction, row for row, and the data."""

    before: Sample
    after: Sample
    data: Sample

    def weighted_as(self, sim: Sample, data: Sample) -> "Samples":
        return Samples(sim, Sample(self.after.columns, sim.weights), data)


class GivenTable(NamedTuple):
    """A table as the user gave it, and which of its flat rows are in the sample."""

    name: str
    table: Table
    weight: Any
    kept: NDArray[np.bool_]
    row_filter: RowFilter
    n_events: int
    weight_scale: float  # by which the sample's weights were divided

    def all_weights(self, sample: Sample) -> Floats:
        """For each flat row, in the user's units."""
        weights = np.zeros(len(self.kept))
        weights[self.kept] = sample.weights * self.weight_scale
        return weights


class Reading(NamedTuple):
    samples: Samples
    sim: GivenTable
    data: GivenTable
    inputs: dict[str, Any]  # every flat row of the simulation
    keys: list[NDArray[Any]]
    corrected: dict[str, Any]  # its targets, as `map_events` gave them
    stages: dict[str, Stage]

    def mapped(self, qmap: QuantileMap, replaced: Mapping[str, Any]) -> dict[str, Any]:
        return qmap.map_events({**self.inputs, **replaced}, key=self.keys or None)

    def as_sample(self, targets: Mapping[str, Any]) -> Sample:
        """The simulation, with all flat rows of other values for some targets."""
        columns, weights = dict(self.samples.before.columns), self.samples.before.weights
        for name, values in targets.items():
            own = in_one_type([values[self.sim.kept], columns[name][:0]])[0]
            columns[name] = _snapped(own.astype(columns[name].dtype), self.stages[name])
        return Sample(columns, weights)


def read_samples(
    qmap: QuantileMap, sim: Table, data: Table, sim_weight: Any, data_weight: Any, key: Any
) -> Reading:
    before, keys, sim_source = _read(qmap, "sim", sim, sim_weight, key)
    observed, _, data_source = _read(qmap, "data", data, data_weight, None)
    inputs = dict(before.columns)
    if sim_source.row_filter.dropped:  # an integer column could not hold their NaN
        inputs |= {target.name: inputs[target.name] * 1.0 for target in qmap.targets}
    corrected = qmap.map_events(inputs, key=keys or None)
    after = Sample(inputs | corrected, before.weights)
    samples = Samples(
        _usable(before, sim_source), _usable(after, sim_source), _usable(observed, data_source)
    )
    warn_of_losses([sim_source.row_filter, data_source.row_filter], stacklevel=3)
    stages = {stage.target.name: stage for stage in qmap._model.stages}
    samples = _comparable(samples, stages)
    return Reading(samples, sim_source, data_source, inputs, keys, corrected, stages)


def _read(
    qmap: QuantileMap, side: str, table: Table, weight: Any, key: Any
) -> tuple[Sample, list[NDArray[Any]], GivenTable]:
    """All the rows, their keys, and which of them to keep."""
    columns, weights, keys, n_events = read_sample(
        table, qmap.inputs, weight, key, table_name=side, weight_name=f"{side}_weight"
    )
    if weights is None:
        weights = np.ones(len(columns[qmap.inputs[0]]))
    row_filter = RowFilter(side)
    kept = row_filter.usable(columns, weights)
    scale = float(np.abs(weights[kept]).max(initial=0))
    source = GivenTable(side, table, weight, kept, row_filter, n_events, scale)
    return Sample(columns, weights), keys, source


def _usable(sample: Sample, source: GivenTable) -> Sample:
    sample = sample if source.kept.all() else sample.select(source.kept)
    return replace(sample, weights=source.row_filter.checked_weights(sample.weights, "closure"))


def _comparable(samples: Samples, stages: Mapping[str, Stage]) -> Samples:
    """Give equal values equal bits: 0.1 as a float32 or 3 * 0.1 must not pass for a difference."""
    tables: list[dict[str, Floats]] = [{}, {}, {}]
    for name in samples.data.columns:
        columns = in_one_type([sample.columns[name] for sample in samples])
        if name in stages:
            columns = [_snapped(column, stages[name]) for column in columns]
        for table, column in zip(tables, columns, strict=True):
            table[name] = column
    return Samples(*map(Sample, tables, (sample.weights for sample in samples)))


def in_one_type(columns: list[NDArray[Any]]) -> list[Floats]:
    """As float32 if any of them is, else as float64."""
    if not any(column.dtype == np.float32 for column in columns):
        return [column.astype(np.float64, copy=False) for column in columns]
    largest = float(np.finfo(np.float32).max)
    return [
        c if c.dtype == np.float32 else np.clip(c * 1.0, -largest, largest).astype(np.float32)
        for c in columns
    ]


def _snapped(column: Floats, stage: Stage) -> Floats:
    if not stage.draws:
        return column
    snapped = values = column.astype(np.float64)
    if stage.step is not None:
        grid = stage.origin + np.rint((values - stage.origin) / stage.step) * stage.step
        snapped = np.where(np.abs(grid - values) < 0.01 * stage.step, grid, values)
    for atom in stage.atoms:
        snapped = np.where(on_atoms(values, [atom]), atom, snapped)
    return snapped.astype(column.dtype)
