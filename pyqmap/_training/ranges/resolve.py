"""Read a target's bounds, atoms and step from the training samples."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Frame, Grid, Target, on_atoms
from pyqmap._training.ranges.atoms import (
    find_atoms,
    find_strays,
    grid_from,
    inner_range,
    tally,
    warn_of_other_masses,
)
from pyqmap._training.ranges.bounds import find_bounds, is_background
from pyqmap._training.ranges.grid import find_grid, grid_through, holds, mantissa_grid
from pyqmap._training.rows.sample import Floats
from pyqmap._training.rows.tables import TrainingTable
from pyqmap._training.running.team import side_by_side
from pyqmap._weighted import Weighted


@dataclass(frozen=True)
class Resolved:
    """A target without an ``"auto"``, and what else a stage must know of its range."""

    target: Target
    bounds: tuple[float, float]  # infinite where there is none
    atoms: tuple[float, ...]
    chief_atom: float | None  # of those at an end, the one with the data's largest share
    were_named: bool
    inner: tuple[float, float]  # the innermost atom at each end; infinite where there is none
    grid: Grid | None
    strays: tuple[float, ...]  # values that are left out of the fit
    may_be_cut: bool  # false if the user has turned the bounds off
    frame: Frame | None = field(default=None, kw_only=True)
    in_frame: "Resolved | None" = field(default=None, kw_only=True)  # what its stage is fitted to

    @property
    def end_atoms(self) -> tuple[int, int]:
        low, high = self.inner
        return sum(atom <= low for atom in self.atoms), sum(atom >= high for atom in self.atoms)

    def in_continuum(self, values: Floats) -> NDArray[np.bool_]:
        inside = _within(values, self.bounds) & _within(values, self.inner)
        return inside & ~on_atoms(values, self.atoms + self.strays)


def resolve(target: Target, tables: Sequence[TrainingTable]) -> Resolved:
    """Settle each ``"auto"`` of `target`, and check its other settings against the samples."""
    name, pilots = target.name, [table.source.pilot for table in tables]
    columns = [pilot.columns[name] for pilot in pilots]
    integer = all(column.dtype.kind != "f" for column in columns)
    samples = [column.astype(np.float64) for column in columns]
    weighted = [Weighted(v, t.weights) for v, t in zip(samples, pilots, strict=True)]
    tallies = side_by_side(tally, samples, [pilot.weights for pilot in pilots])
    is_auto = isinstance(target.atoms, str)
    named = () if isinstance(target.atoms, str) else tuple(target.atoms or ())
    strays = tuple(find_strays(name, tallies, named))
    tallies = [own.without(strays) for own in tallies]
    atoms = named
    if is_auto:
        found = find_atoms(name, pilots, tallies, integer)
        atoms = tuple(atom for atom in found if not is_background(atom, weighted))
        strays += tuple(atom for atom in found if atom not in atoms)
        tallies = [own.without(strays) for own in tallies]
    weighted = [sample.select(~on_atoms(sample.values, strays)) for sample in weighted]
    samples = [values[~on_atoms(values, strays)] for values in samples]
    continua = [values[~on_atoms(values, atoms)] for values in samples]
    if not any(map(len, continua)):
        listed = " or ".join(f"{atom:g}" for atom in atoms)
        raise ValueError(
            f"every training value of {name!r} is its atom, {listed}; "
            "there is nothing to correct, so leave it out of y"
        )
    if not isinstance(target.bounds, str):
        low, high = target.bounds or (None, None)
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        continua = _inside(target, tables, continua, bounds)
    inner = inner_range(name, np.concatenate(continua), atoms)
    continua = [values[_within(values, inner)] for values in continua]
    weighted = [sample.select(_within(sample.values, inner)) for sample in weighted]
    # An atom that is only the first point of a grid belongs to the range like the others.
    on_grid = [
        atom
        for atom in atoms
        if atom in inner and grid_from(atom, np.concatenate([*continua, [atom]]), integer)
    ]
    if isinstance(target.bounds, str):
        apart = [atom for atom in atoms if atom in inner and atom not in on_grid]
        ranged = [sample.select(~on_atoms(sample.values, apart)) for sample in weighted]
        bounds = find_bounds(ranged, atoms)
        is_constant = not atoms and not integer and _are_constant(continua)
        if is_constant or bounds[0] >= bounds[1]:
            bounds = -math.inf, math.inf
    grid = _grid(target, continua, on_grid, integer)
    if is_auto and target.step == "auto" and not grid:
        warn_of_other_masses(name, tallies, atoms)
    ends = [atom for atom in atoms if not inner[0] < atom < inner[1]]
    chief = max(ends, key=lambda atom: [own.share_of(atom) for own in tallies[::-1]], default=None)
    were_named = bool(atoms) and not is_auto
    settled = Target(name, bounds=bounds, atoms=atoms, step=grid.step if grid else None)
    may_be_cut = target.bounds is not None
    return Resolved(settled, bounds, atoms, chief, were_named, inner, grid, strays, may_be_cut)


def _are_constant(samples: Sequence[Floats]) -> bool:
    return all(np.ptp(values) == 0 for values in samples if len(values))


def _within(values: NDArray[Any], bounds: tuple[float, float]) -> NDArray[np.bool_]:
    low, high = bounds
    return (values >= low) & (values <= high) | on_atoms(values, bounds)


def _inside(
    target: Target,
    tables: Sequence[TrainingTable],
    continua: Sequence[Floats],
    bounds: tuple[float, float],
) -> list[Floats]:
    """The values within bounds that the user gave. Mapping leaves the others as they are."""
    inside = [values[_within(values, bounds)] for values in continua]
    for table, values, kept in zip(tables, continua, inside, strict=True):
        found = (
            f"{len(values) - len(kept)} of {len(values)} values of {target.name!r} in "
            f"{table.name} lie outside its bounds {target.bounds}"
        )
        if len(kept) < len(values) / 2:
            raise ValueError(f"{found}; widen the bounds, or name a sentinel as an atom")
        if len(kept) < len(values):
            warnings.warn(f"{found}, and are left out of its fit", stacklevel=2)
    return inside


def _grid(
    target: Target, continua: Sequence[Floats], on_grid: Sequence[float], integer: bool
) -> Grid | None:
    """The grid of the target's step. For "auto", that of the values and of the atoms `on_grid`."""
    if target.step is None:
        return None
    if isinstance(target.step, str):
        if not integer and not on_grid and _are_constant(continua):
            return None
        return find_grid(np.concatenate([*continua, on_grid]), integer=integer)
    widening = mantissa_grid(np.unique(np.concatenate(continua)))
    if widening and widening.step == target.step and not integer:  # as a fitted target gives it
        return widening
    for values in reversed([values for values in continua if len(values)]):  # the data's first
        grid = grid_through(values, target.step)
        if holds(grid, values):
            return grid
    raise ValueError(
        f"the values of {target.name!r} do not lie on a grid of step {target.step:g}; "
        "give their true step, or step=None"
    )
