"""Read a target's bounds, atom and step from the training samples."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Target, on_atom
from pyqmap._training.grid import Grid, find_grid, grid_through
from pyqmap._training.learner import Floats
from pyqmap._training.rows import Rows
from pyqmap._weighted import Weighted, weighted_quantiles

_NATURAL_BOUNDS = (1.0, 0.0, -1.0)
_MIN_ATOM_ROWS = 5
_MIN_ATOM_SHARE = 0.001
_CROWDED = 0.6  # an end of a grid with this share leaves too few levels for the other points


@dataclass(frozen=True)
class Resolved:
    """A target without an ``"auto"``, and what else a stage must know of its range."""

    target: Target
    bounds: tuple[float, float]  # infinite where there is none
    atom: float | None
    atom_is_high: bool
    grid: Grid | None

    def on_atom(self, values: Floats) -> NDArray[np.bool_]:
        return on_atom(values, self.atom)

    def within_bounds(self, values: Floats) -> NDArray[np.bool_]:
        return _within(values, self.bounds)


def resolve(target: Target, tables: Sequence[Rows]) -> Resolved:
    """Settle each ``"auto"`` of `target`, and check its other settings against the samples."""
    columns = [table.columns[target.name] for table in tables]
    integer = all(column.dtype.kind != "f" for column in columns)
    samples = [column.astype(np.float64) for column in columns]
    weighted = [Weighted(v, np.abs(t.weights)) for v, t in zip(samples, tables, strict=True)]
    atom = _find_atom(weighted, integer) if isinstance(target.atom, str) else target.atom
    off_atom = [sample.select(~on_atom(sample.values, atom)) for sample in weighted]
    continua = [values[~on_atom(values, atom)] for values in samples]
    if not any(map(len, continua)):
        raise ValueError(
            f"every training value of {target.name!r} is its atom, {atom:g}; "
            "there is nothing to correct, so leave it out of y"
        )
    # An atom that is only the first point of a grid belongs to the range like the others.
    whole_grid = _grid_from(atom, np.concatenate(samples), integer)
    if isinstance(target.bounds, str):
        ranged = weighted if whole_grid else off_atom
        bounds = _find_low_bound(ranged, atom), _find_high_bound(ranged, atom)
        bounds = bounds if bounds[0] < bounds[1] else (-math.inf, math.inf)
    else:
        low, high = target.bounds or (None, None)
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        continua = _inside(target, tables, continua, bounds)
    grid = whole_grid if whole_grid and target.step == "auto" else _grid(target, continua, integer)
    settled = Target(target.name, bounds=bounds, atom=atom, step=grid.step if grid else None)
    return Resolved(settled, bounds, atom, _is_high(target, atom, continua), grid)


def _as_float32(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _within(values: Floats, bounds: tuple[float, float]) -> NDArray[np.bool_]:
    low, high = bounds
    return (values >= low) & (values <= high) | on_atom(values, low) | on_atom(values, high)


def _find_atom(samples: Sequence[Weighted], integer: bool) -> float | None:
    """The more crowded end of the range, if it stands out from the values beside it."""
    pooled = np.concatenate([sample.values for sample in samples], dtype=np.float64)
    best, best_share = None, 0.0
    for end in float(pooled.min()), float(pooled.max()):
        twins = {float(end) for values, _ in samples for end in (values.min(), values.max())}
        atom = next((twin for twin in twins - {end} if _as_float32(twin) == end), end)
        masks = [on_atom(values, atom) for values, _ in samples]
        shares = [np.average(on, weights=s.weights) for on, s in zip(masks, samples, strict=True)]
        share = max(s * (on.sum() >= _MIN_ATOM_ROWS) for s, on in zip(shares, masks, strict=True))
        if share < _MIN_ATOM_SHARE or share <= best_share:
            continue
        is_crowded = np.mean(shares) > _CROWDED
        if (is_crowded and _grid_from(atom, pooled, integer)) or _stands_out(atom, pooled, integer):
            best, best_share = atom + 0.0, share  # adding zero turns -0 into 0
    return best


def _grid_from(atom: float | None, pooled: Floats, integer: bool) -> Grid | None:
    """The grid under all values, if the atom is one of them and the next point is taken too."""
    is_atom = on_atom(pooled, atom)
    if atom is None or is_atom.all() or not is_atom.any():
        return None
    grid = find_grid(pooled, integer=integer)
    return grid if grid and np.abs(pooled[~is_atom] - atom).min() < 1.5 * grid.step else None


def _stands_out(atom: float, pooled: Floats, integer: bool) -> bool:
    """Whether a repeated end is more than the first point of a grid."""
    rest = pooled[~on_atom(pooled, atom)]
    if not len(rest):
        return False
    distances, counts = np.unique(np.abs(rest - atom), return_counts=True)
    grid = find_grid(rest, integer=integer)
    if grid is None:
        return len(distances) > 1 and len(pooled) - len(rest) > 2 * float(np.median(counts[:10]))
    is_sentinel = distances[0] > 10 * grid.step or not grid.holds(np.array([atom]))
    is_spike = len(distances) > 30 and len(pooled) - len(rest) > 5 * counts[0]
    return len(distances) > 1 and bool(is_sentinel or is_spike)


def _find_low_bound(continua: Sequence[Weighted], atom: float | None) -> float:
    """The nearest natural bound below the values, unless it is too far to have shaped them."""
    continua = [sample for sample in continua if len(sample.values)]
    least = min(values.min() for values, _ in continua)
    is_score = least >= -1 and max(values.max() for values, _ in continua) <= 1
    ends = np.array([weighted_quantiles(*sample, [0.01, 0.5]) for sample in continua])
    for bound in _NATURAL_BOUNDS:
        if bound > least:
            continue
        gap, reach = ends[:, 0] - bound, ends[:, 1] - ends[:, 0]
        is_near, is_pressed = (gap <= reach).all(), (gap <= reach / 4).any()
        # Any variable that spreads beyond 1 comes near it by chance, so it must press against it.
        if bound == 0 or is_score:
            holds = is_near or is_pressed
        else:
            holds = is_pressed and least - bound < 0.05
        if holds or bound in (least, atom):
            return bound
    return -math.inf


def _find_high_bound(continua: Sequence[Weighted], atom: float | None) -> float:
    mirrored = [Weighted(-values, weights) for values, weights in continua]
    return 0.0 - _find_low_bound(mirrored, None if atom is None else -atom)


def _inside(
    target: Target, tables: Sequence[Rows], continua: Sequence[Floats], bounds: tuple[float, float]
) -> list[Floats]:
    """The values within bounds that the user gave. Mapping leaves the others as they are."""
    inside = [values[_within(values, bounds)] for values in continua]
    for table, values, kept in zip(tables, continua, inside, strict=True):
        found = (
            f"{len(values) - len(kept)} of {len(values)} values of {target.name!r} in "
            f"{table.name} lie outside its bounds {target.bounds}"
        )
        if len(kept) < len(values) / 2:
            raise ValueError(f"{found}; widen the bounds, or name a sentinel as the atom")
        if len(kept) < len(values):
            warnings.warn(f"{found}, and are left out of its fit", stacklevel=2)
    return inside


def _grid(target: Target, continua: Sequence[Floats], integer: bool) -> Grid | None:
    if target.step is None:
        return None
    if isinstance(target.step, str):
        return find_grid(np.concatenate(continua), integer=integer)
    for values in reversed([values for values in continua if len(values)]):  # the data's first
        grid = grid_through(values, target.step)
        if grid.holds(values):
            return grid
    raise ValueError(
        f"the values of {target.name!r} do not lie on a grid of step {target.step:g}; "
        "give their true step, or step=None"
    )


def _is_high(target: Target, atom: float | None, continua: Sequence[Floats]) -> bool:
    pooled = np.concatenate(continua)
    if atom is not None and pooled.min() < atom < pooled.max():
        raise ValueError(
            f"the atom of {target.name!r}, {atom:g}, is inside its range, {pooled.min():g} to "
            f"{pooled.max():g}; an atom must be at or beyond an end, so use atom=None"
        )
    return atom is not None and bool(atom > pooled.max())
