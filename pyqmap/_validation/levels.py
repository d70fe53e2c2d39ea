"""Where each event lies in a side's fitted distribution, on a scale that should be uniform."""

import numpy as np

from pyqmap._map import QuantileMap, SideName
from pyqmap._model import Stage, as_float32, on_atoms
from pyqmap._validation.binning import bins_of
from pyqmap._validation.findings import Flatness
from pyqmap._validation.samples import Sample
from pyqmap._validation.statistics import Floats, bin_sums
from pyqmap._weighted import Weighted


def levels(qmap: QuantileMap, sample: Sample, side: SideName, seed: int) -> dict[str, Floats]:
    """Each target's CDF. An event on an atom or a grid gets a random place within its jump."""
    found, rng = qmap.cdf(sample.columns, side), np.random.default_rng([seed, 0x1E7E1])
    for stage in qmap._model.stages:
        name = stage.target.name
        if stage.draws:
            lowered = {**sample.columns, name: _just_below(sample.columns[name], stage)}
            below = qmap.cdf(lowered, side)[name]
            found[name] = below + rng.random(len(sample)) * (found[name] - below)
        found[name] = found[name].astype(np.float32)
    return found


def flatness(places: Weighted, alphas: Floats) -> Flatness:
    sums = bin_sums(bins_of(places.values, alphas), places.weights, len(alphas) + 1)
    gap = np.abs(np.cumsum(sums.shares()[0])[:-1] - alphas).max()
    centred = places.values - places.values.mean()
    neighbours = np.mean(centred[1:] * centred[:-1]) / (centred.var() or 1)
    return Flatness(sums, float(gap), float(neighbours))


def _just_below(values: Floats, stage: Stage) -> Floats:
    """Values whose CDF is the chance of less than `values`."""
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
