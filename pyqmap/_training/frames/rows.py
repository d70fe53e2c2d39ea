"""A sample's rows in a frame, and the range that the target has there."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Frame, Target
from pyqmap._training import constants
from pyqmap._training.ranges.resolve import Resolved, resolve
from pyqmap._training.rows.sample import Table, draws
from pyqmap._training.rows.tables import TrainingTable

# The values that a frame gives to atoms such as -999 are multiples of this, beyond any difference.
_CODE = 2.0**100


def plain_frame(resolved: Resolved) -> Frame:
    """A frame that only says what the target's column is like."""
    atoms = resolved.atoms
    return Frame(resolved.bounds, atoms, atoms, resolved.chief_atom, resolved.grid)


def codes_beside(
    atoms: Sequence[float], coded: Sequence[float], greatest: float
) -> tuple[float | None, ...]:
    """Increasing codes for some atoms. Only those above `greatest` lie above the continuum."""
    n_low = sum(atom < greatest for atom in coded)
    codes = {atom: (k - n_low + (k >= n_low)) * _CODE for k, atom in enumerate(coded)}
    return tuple(map(codes.get, atoms))


def with_frame(
    resolved: Resolved,
    frame: Frame,
    names: Sequence[str],
    tables: Sequence[TrainingTable],
    allows_atoms: bool,
) -> Resolved:
    """The target with its frame, and with the bounds and the atoms that it has there."""
    if not frame.transforms:
        return replace(resolved, frame=frame, in_frame=resolved)
    atoms = {code for _, code in frame.coded}
    if allows_atoms and not frame.circle and (frame.sign or not frame.grid):
        framed = tables_in_frame(tables, frame, names, has_equality=True, seed=0)
        values = [table.source.pilot.columns[names[-1]] for table in framed]
        ends = [0.0, frame.sign] if frame.is_fraction else [0.0]
        for end in ends:
            rows = [np.count_nonzero(own == end) for own in values]
            share = max(count / len(own) for count, own in zip(rows, values, strict=True))
            is_mass = sum(rows) >= constants.MASS_ROWS and share >= constants.ATOM_SHARE
            is_constant = sum(rows) == sum(map(len, values))
            if (is_mass or (frame.grid and any(rows))) and not is_constant:
                atoms.add(end)
    target = Target(names[-1], bounds=_bounds(frame), atoms=sorted(atoms), step=None)
    in_frame = resolve(target, tables_in_frame(tables, frame, names, 0 in atoms, seed=0))
    return replace(
        resolved,
        frame=frame,
        in_frame=replace(in_frame, were_named=resolved.were_named, may_be_cut=False),
    )


def tables_in_frame(
    tables: Sequence[TrainingTable],
    frame: Frame,
    names: Sequence[str],
    has_equality: bool,
    seed: int,
) -> list[TrainingTable]:
    """The tables with the last of `names` in its frame, and without the rows that a map leaves."""
    if not frame.transforms:
        return list(tables)
    steps = (partial(_in_frame, frame, names, side, has_equality, seed) for side in (0, 1))
    return [
        replace(table, source=table.source.then(step))
        for table, step in zip(tables, steps, strict=True)
    ]


def _in_frame(
    frame: Frame, names: Sequence[str], side: int, has_equality: bool, seed: int, rows: Table
) -> Table:
    columns = [np.asarray(rows.columns[name], np.float64) for name in names]
    values = frame.into(columns, side, draws(rows.ids, 3, seed), has_equality)
    is_code = np.isin(values, [code for _, code in frame.coded])
    values = np.where(is_code, values, values.clip(*_bounds(frame)))
    framed, is_moved = (
        replace(rows, columns={**rows.columns, names[-1]: values}),
        frame.is_moved(columns),
    )
    return framed if is_moved.all() else framed.select(is_moved)


def _bounds(frame: Frame) -> tuple[float, float]:
    if frame.circle:
        return frame.circle.around_zero.seam, frame.circle.around_zero.end
    if not frame.sign:
        return -math.inf, math.inf
    far = frame.sign * (1.0 if frame.is_fraction else math.inf)
    return min(0.0, far), max(0.0, far)
