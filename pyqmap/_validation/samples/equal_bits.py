"""Give equal values equal bits, so that the way a number is stored does not count as a difference.

For example, 0.1 as a float32 is not 0.1 as a float64, and 3 * 0.1 is not 0.3.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Stage, on_atoms
from pyqmap._validation.samples.table import BeforeAfterData, WeightedTable
from pyqmap._weighted import Numbers

_NEAR_A_POINT = 0.01  # in steps of the grid


def with_equal_bits(
    samples: BeforeAfterData[WeightedTable], stages: Mapping[str, Stage]
) -> BeforeAfterData[WeightedTable]:
    """Each column in one type for all three samples, and each target on its atoms and grid."""
    tables: list[dict[str, Numbers]] = [{}, {}, {}]
    for name in samples.data.columns:
        columns = in_one_type([sample.columns[name] for sample in samples])
        if name in stages:
            columns = [snapped(column, stages[name]) for column in columns]
        for table, column in zip(tables, columns, strict=True):
            table[name] = column
    return BeforeAfterData(*map(WeightedTable, tables, (sample.weights for sample in samples)))


def with_targets(
    sample: WeightedTable, targets: Mapping[str, Any], stages: Mapping[str, Stage]
) -> WeightedTable:
    """A sample from `with_equal_bits`, with other values for some targets, treated likewise."""
    columns = dict(sample.columns)
    for name, values in targets.items():
        dtype = columns[name].dtype
        values = _as_float32(values) if dtype == np.float32 else values.astype(dtype)
        columns[name] = snapped(values, stages[name])
    return WeightedTable(columns, sample.weights)


def in_one_type(columns: Sequence[NDArray[Any]]) -> list[Numbers]:
    """All columns as float32 if any of them is, or else all as float64."""
    if any(column.dtype == np.float32 for column in columns):
        return [_as_float32(column) for column in columns]
    return [column.astype(np.float64, copy=False) for column in columns]


def _as_float32(column: NDArray[Any]) -> Numbers:
    """Values that are too large become the largest float32, and not infinity."""
    if column.dtype == np.float32:
        return column
    largest = float(np.finfo(np.float32).max)
    return np.asarray(np.clip(column * 1.0, -largest, largest), np.float32)


def snapped(column: Numbers, stage: Stage) -> Numbers:
    """The column, with values that are nearly an atom or a point of the grid put exactly there."""
    if not stage.draws:
        return column
    found = values = column.astype(np.float64)
    if stage.own.grid:
        step, origin, _ = stage.own.grid
        points = origin + np.rint((values - origin) / step) * step
        found = np.where(np.abs(points - values) < _NEAR_A_POINT * step, points, values)
    for atom in stage.own.atoms:
        found = np.where(on_atoms(values, [atom]), atom, found)
    return found.astype(column.dtype)
