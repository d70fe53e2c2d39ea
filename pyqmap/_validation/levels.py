"""Where each event lies in a side's fitted distribution, on a scale that should be uniform."""

import numpy as np

from pyqmap._map import QuantileMap, SideName
from pyqmap._model import Stage, on_atom
from pyqmap._validation.binning import bins_of
from pyqmap._validation.findings import Flatness
from pyqmap._validation.samples import Sample
from pyqmap._validation.statistics import Floats, bin_sums
from pyqmap._weighted import Weighted


def levels(
    qmap: QuantileMap, sample: Sample, side: SideName, rng: np.random.Generator
) -> dict[str, Floats]:
    """Each target's CDF. An event on an atom or a grid gets a random place within its jump."""
    found = qmap.cdf(sample.columns, side)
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
    below = values.astype(np.float64) - (stage.step or 0.0)
    if stage.atom is None:
        return below
    if not stage.atom_is_high:
        below = np.where(values > stage.atom, np.maximum(below, stage.atom), below)
    with np.errstate(over="ignore"):
        atom = min(stage.atom, float(np.float32(stage.atom)))
    return np.where(on_atom(values, stage.atom), np.nextafter(atom, -np.inf), below)
