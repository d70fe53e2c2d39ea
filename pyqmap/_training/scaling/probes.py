"""Typical events of a map, made from the map alone, and a stage's parts at those events."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import Engines, backends
from pyqmap._model import Forest, Model, Side, Stage, Sum, Target, Term, on_atoms
from pyqmap._model.limits import MAX_LEVELS, MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.fitted import StageQuantiles
from pyqmap._training.rows.sample import Floats, draws
from pyqmap._training.scaling.numbers import blend


class Probes(NamedTuple):
    """Numbers for the same events, `[event, number]`, as each of three sides reads the events."""

    sim: Floats  # with raw targets
    data: Floats  # with corrected targets
    scaled: Floats  # with targets that have gone a share of the way


def probe_inputs(model: Model, strength: float) -> Probes:
    """Simulated events that are on no atom. They do not depend on the map's borders or seed."""
    model, ids = replace(model, borders=(), seed=0), np.arange(constants.SCALED_PROBES)
    shares = [draws(ids.astype(np.uint64), 0, index) for index in range(len(model.inputs))]
    raw = np.empty((len(ids), len(model.inputs)))
    for index in range(len(model.controls)):
        raw[:, index] = _control_values(model, index, shares[index])
    for index, stage in enumerate(model.stages, start=len(model.controls)):
        quantiles = StageQuantiles(stage, index)(0, raw[:, :index])
        places = np.interp(shares[index], model.alphas, np.arange(len(model.alphas)))
        lower, upper = (quantiles[ids, own(places).astype(int)] for own in (np.floor, np.ceil))
        raw[:, index] = lower + places % 1 * (upper - lower)
    call = run.Call(model, Engines(model).on(backends()[0]), 1)
    corrected, scaled = raw.copy(), raw.copy()
    results = run.map_events(call, list(raw.T), [ids], False)
    for index, own in enumerate(results, start=len(model.controls)):
        atoms, circle = model.stages[index - len(model.controls)].own.atoms, model.circles[index]
        moves = np.where(on_atoms(own, atoms), 0, own - raw[:, index])
        corrected[:, index] += circle.around_zero.wrap(moves) if circle else moves
        scaled[:, index] = blend(raw[:, index], corrected[:, index], strength)
    return Probes(
        *(np.column_stack(model.wrapped(list(own.T))) for own in (raw, corrected, scaled))
    )


def probe_parts(stage: Stage, inputs: Probes, n_inputs: int) -> Probes:
    """The value of each part.

    One call of the engine gives many parts, as the levels of a stage. Each is brought to a size
    of at most 1 and raised above the one before, so that none crosses another.
    """
    features = np.concatenate(inputs)[:, :n_inputs]
    found = [np.empty((len(features), 0))]
    for first in range(0, len(stage.parts), MAX_LEVELS):
        parts = stage.parts[first : first + MAX_LEVELS]
        sizes = [max(part.reach, 1e-100) for part in parts]
        side = Side(tuple(Sum(3.0 * k, (Term(k, 1 / size),)) for k, size in enumerate(sizes)))
        target = Target("parts", bounds=None, atom=None, step=None)
        of_parts = Stage(target, parts, side, side, routes_missing=stage.routes_missing)
        levels = StageQuantiles(of_parts, n_inputs)(0, features)
        found.append((levels - 3.0 * np.arange(len(parts))) * sizes)
    return Probes(*np.split(np.hstack(found), 3))


def _control_values(model: Model, index: int, shares: Floats) -> Floats:
    """Covered values, which lie among the trees' thresholds and the ramps as the rows did."""
    covered, labels = model.covered[index], model.controls[index].labels
    marks = _marks(model, index)
    marks = marks[covered.hold(marks)]
    ends = model.ranges[index] if model.ranges else (marks.min(initial=0), marks.max(initial=0))
    marks = np.union1d(marks.clip(*ends), np.clip(ends, -MAX_MAGNITUDE, MAX_MAGNITUDE))
    values = np.interp(shares, np.linspace(0, 1, len(marks)), marks)
    if labels:
        values = np.floor(shares * len(labels))
    if not len(covered.pairs):
        return np.asarray(values)
    nearest = covered.pairs[covered.pairs[:-1, 1].searchsorted(values)]
    return np.asarray(values.clip(*nearest.T))


def _marks(model: Model, index: int) -> Floats:
    marks = [np.empty(0)]
    for stage in model.stages:
        marks += [own.threshold[own.feature == index] for own in stage.parts if type(own) is Forest]
        marks += [trunk.centre[trunk.feature == index] for trunk in stage.trunks]
    return np.unique(np.concatenate(marks).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
