"""An event's level: its value in a side's fitted CDF, which is uniform if the fit is right."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._map_calls import SideName
from pyqmap._model import Model, Stage, as_float32, on_atoms
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers


def levels(
    qmap: QuantileMap, sample: WeightedTable, side: SideName, seed: int
) -> dict[str, Numbers]:
    """Each target's levels. An event on an atom or a grid gets a random level within its jump."""
    model, rng = qmap._model, np.random.default_rng([seed, 0x1E7E1])
    found = _cdf(qmap, sample.columns, side)
    for index, name in enumerate(found):
        alone, stage, columns = qmap, model.stages[index], sample.columns
        if stage.draws and stage.frame:
            alone, columns = _in_frame(model, index, sample, side, rng)
            stage, found[name] = alone._model.stages[-1], _cdf(alone, columns, side)[name]
        if stage.draws:
            below = _cdf(alone, {**columns, name: _just_below(columns[name], stage)}, side)[name]
            found[name] = below + rng.random(len(sample)) * (found[name] - below)
        found[name] = found[name].astype(np.float32)
    return found


def _cdf(qmap: QuantileMap, columns: Mapping[str, Numbers], side: SideName) -> dict[str, Numbers]:
    return qmap._cdf_flat([columns[name] for name in qmap.inputs], side)


def _in_frame(
    model: Model, index: int, sample: WeightedTable, side: SideName, rng: np.random.Generator
) -> tuple[QuantileMap, Mapping[str, Numbers]]:
    """The map up to one stage, without that stage's frame, and the columns as it reads them."""
    stage, names = model.stages[index], model.inputs[: len(model.controls) + index + 1]
    assert stage.frame is not None
    columns = model.wrapped([sample.columns[name] for name in names])
    draws = rng.random(len(sample))
    columns[-1] = stage.frame.into(columns, int(side == "data"), draws, 0 in stage.atoms)
    stages = *model.stages[:index], replace(stage, frame=None)
    borders = tuple(
        replace(border, trends=tuple(own for own in border.trends if own.stage <= index))
        for border in model.borders
        if border.input < len(names) - 1
    )
    alone = replace(model, stages=stages, borders=borders, coverage=None, provenance={})
    return QuantileMap(alone), dict(zip(names, columns, strict=True))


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
