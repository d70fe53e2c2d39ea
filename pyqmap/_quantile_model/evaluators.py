"""From finite `(n, m)` inputs and any `k` levels to `(n, k)` quantiles that never cross."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap import _storage
from pyqmap._floats import with_default_floats
from pyqmap._model import Model, Side, Stage, Target, Warp, plain_controls
from pyqmap._threads import resolve_threads
from pyqmap._training.fitted import StageQuantiles, StageSums
from pyqmap._training.rows.sample import Floats

Evaluator = Callable[[Floats, Floats], Floats]
Points = NDArray[np.intp]


class ByStage:
    """One side of a model of one stage, with its atoms.

    The continuum's quantiles are linear between the levels, in places if there is a warp. Beyond
    the levels they run to the edge beside an atom, and are constant at any other end.
    """

    def __init__(self, model: Model) -> None:
        [stage], n_inputs = model.stages, len(model.controls)
        self._model, self._stage, self._warp = model, stage, stage.sim.warp
        self._table = StageQuantiles(stage.in_places(), n_inputs)
        self._shares = StageSums(stage, stage.sim.shares, n_inputs)
        self._weights = StageSums(stage, self._warp.weights if self._warp else (), n_inputs)

    def __call__(self, features: Floats, levels: Floats) -> Floats:
        stage, warps = self._stage, _RowWarps(self._warp, self._weights(features))
        table, alphas = self._table(0, features, resolve_threads(None)), self._model.alphas
        low, high = (None if edge is None else warps.place(edge) for edge in stage.sim.edges)
        if low is not None:
            table, alphas = np.hstack([low, np.maximum(table, low)]), (0.0, *alphas)
        if high is not None:
            table, alphas = np.hstack([np.minimum(table, high), high]), (*alphas, 1.0)
        at = partial(np.take_along_axis, table, axis=1)

        # As in docs/file-format.md, atom k holds the levels from `start` to `start + size`.
        # A higher level loses that size in `inner`, which ends as a level of the continuum
        # times `rest`.
        shares = self._shares(features).clip(0, 1)
        rests = np.cumprod(np.pad(1 - shares, [(0, 0), (1, 0)], constant_values=1), axis=1)
        rest, inner = rests[:, -1:], np.tile(levels, (len(features), 1))
        atoms = np.full(inner.shape, np.nan)
        for k, atom in enumerate(stage.atoms):
            reached: Floats | float  # the continuum's level at the atom
            if k < stage.end_atoms[0]:
                reached = 0.0
            elif atom in stage.inner_atoms:
                position = _position(at, len(alphas), warps.place(atom))
                reached = _between(np.array(alphas).take, position)
            else:
                reached = 1.0
            start, size = 1 - rests[:, [k]] + rest * reached, rests[:, [k]] * shares[:, [k]]
            atoms[(start <= levels) & (levels < start + size)] = atom
            inner -= size * (levels >= start + size)

        positions = np.interp(inner / rest.clip(min=1e-300), alphas, np.arange(len(alphas)))
        values = warps.values(_between(at, positions)).clip(*stage.support(stage.sim))
        return np.where(np.isnan(atoms), values, atoms)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_storage.to_bytes(self._model),)


@with_default_floats
def _unpickle(content: bytes) -> ByStage:
    """Pickles name this function, so it must stay here."""
    return ByStage(_storage.from_bytes(content, "the pickled quantile model").model)


@with_default_floats
def ByKernels(old: Any) -> ByStage:
    """Pickles of version 0.1.0 call this, so it must stay here.

    They hold the model's own classes, with the attributes that those had then. Only what such a
    model could use is read: it had no link, warp, tail, atom or step.
    """
    [stage] = old.stages
    side = Side(stage.sim.levels, stage.sim.location, stage.sim.scale)
    target = Target(stage.target.name, bounds=stage.target.bounds, atoms=None, step=None)
    return ByStage(
        Model(plain_controls(*old.controls), old.alphas, (Stage(target, stage.parts, side, side),))
    )


class BySorting:
    """A function whose quantiles may cross, with those put in order and within bounds.

    Pickles name this class and its attributes.
    """

    def __init__(self, function: Evaluator, bounds: tuple[float, float]) -> None:
        self._function, self._bounds = function, bounds

    def __call__(self, features: Floats, levels: Floats) -> Floats:
        ordered = np.sort(self._function(features, levels), axis=1)
        return np.clip(ordered[:, levels.argsort().argsort()], *self._bounds)


class _RowWarps(NamedTuple):
    """Each row's own broken line between values and places. Without a warp they are the same."""

    warp: Warp | None
    weights: Floats  # [row, table]

    def place(self, value: float) -> Floats:
        """`(n, 1)`: each row's place for one value."""
        if self.warp is None:
            return np.full((len(self.weights), 1), value)
        position = np.interp(value, self.warp.values, np.arange(len(self.warp.values)))
        return _between(self._places, np.full((len(self.weights), 1), position))

    def values(self, places: Floats) -> Floats:
        if self.warp is None:
            return places
        values = np.array(self.warp.values)
        return _between(values.take, _position(self._places, len(values), places))

    def _places(self, points: Points) -> Floats:
        assert self.warp is not None
        weights = self.weights.clip(1e-100, 1e100).T[..., None]
        return np.asarray((weights * np.array(self.warp.tables)[:, points]).sum(0) / weights.sum(0))


def _between(at: Callable[[Points], Floats], positions: Floats) -> Floats:
    """The broken line through `at(0), at(1), ...`, which increases, at fractional positions."""
    lower, upper = at(np.floor(positions).astype(int)), at(np.ceil(positions).astype(int))
    return np.asarray(np.minimum(lower + positions % 1 * (upper - lower), upper))


def _position(at: Callable[[Points], Floats], count: int, heights: Floats) -> Floats:
    """The fractional positions where the line through `at(0), ..., at(count - 1)` has `heights`."""
    low, high = np.zeros(heights.shape, int), np.full(heights.shape, count - 1)
    for _ in range(count.bit_length()):
        middle = (low + high) // 2
        is_above = (at(middle) > heights) & (middle > low)
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    lower, upper = at(low), at(high)
    rise = np.where(upper > lower, upper - lower, np.inf)
    return np.asarray(low + ((heights - lower) / rise).clip(0, 1))
