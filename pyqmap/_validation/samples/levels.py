"""An event's level: its value in a side's fitted CDF, which is uniform if the fit is right."""

import numpy as np

from pyqmap._map import QuantileMap, SideName
from pyqmap._model import Stage, as_float32, on_atoms
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers


def levels(
    qmap: QuantileMap, sample: WeightedTable, side: SideName, seed: int
) -> dict[str, Numbers]:
    """Each target's levels. An event on an atom or a grid gets a random level within its jump."""
    found = qmap._cdf_flat([sample.columns[own] for own in qmap.inputs], side)
    rng = np.random.default_rng([seed, 0x1E7E1])
    for stage in qmap._model.stages:
        name = stage.target.name
        if stage.draws:
            lowered = {**sample.columns, name: _just_below(sample.columns[name], stage)}
            below = qmap._cdf_flat([lowered[own] for own in qmap.inputs], side)[name]
            found[name] = below + rng.random(len(sample)) * (found[name] - below)
        found[name] = found[name].astype(np.float32)
    return found


def _just_below(values: Numbers, stage: Stage) -> Numbers:
    """For each value, one at which the CDF is the chance of a strictly smaller value."""
    below = values.astype(np.float64)
    if stage.grid:
        below -= stage.grid.steps_at(stage.grid.spread(below, 0.0))
    for atom in stage.atoms:
        if atom not in stage.inner_atoms:  # a step down from the continuum stops at a low atom
            below = np.where(values > atom, np.maximum(below, atom), below)
    for atom in stage.atoms:
        just_below = np.nextafter(min(atom, as_float32(atom)), -np.inf)
        below = np.where(on_atoms(values, [atom]), just_below, below)
    return below
