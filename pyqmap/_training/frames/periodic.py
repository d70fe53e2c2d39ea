"""Settle the circle of a periodic target, its grid and its atoms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Centre, Circle, Frame, Grid, Target, on_atoms
from pyqmap._training import constants
from pyqmap._training.frames.centres import find_centres
from pyqmap._training.frames.columns import InputColumn
from pyqmap._training.frames.orderings import sentinels_of
from pyqmap._training.frames.rows import codes_beside, plain_frame
from pyqmap._training.ranges.periods import find_period, is_within, seam_of
from pyqmap._training.ranges.resolve import Resolved, resolve
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.rows.tables import TrainingTable


def circle_of(target: Target, column: InputColumn) -> Circle | None:
    """The interval in which a map reads the target, or `None` if it is not periodic."""
    if target.period is None:
        return None
    samples = [values[column.is_measured(values)] for values in column.samples]
    if isinstance(target.period, str):
        circle = find_period(samples)
    else:
        circle = Circle(seam_of(np.concatenate(samples), target.period), target.period)
    if circle is None or not isinstance(target.bounds, tuple):
        return circle
    low, high = target.bounds
    if low is None or high is None or high - low >= (1 - constants.SEAM_ROUNDING) * circle.period:
        return circle
    if isinstance(target.period, str):
        return None
    raise ValueError(
        f"{target.name!r} has the period {target.period:g}, but its bounds {target.bounds} are "
        "closer than that; leave one of them out"
    )


def wrapped_tables(column: InputColumn, circle: Circle) -> list[TrainingTable]:
    step = partial(_wrapped, column.name, circle, column.sentinels)
    return [replace(table, source=table.source.then(step)) for table in column.tables]


def resolve_on_circle(target: Target, column: InputColumn, circle: Circle) -> Resolved:
    """`column` is wrapped. A grid must divide the circle, whose first point is then no atom."""
    resolved = resolve(replace(target, bounds=None), column.tables)
    grid, atoms = resolved.grid, resolved.atoms
    if grid:
        points = circle.period / grid.step
        if grid.mantissa is None and abs(points - round(points)) < constants.GRID_TOLERANCE:
            grid = Grid(circle.period / round(points), grid.origin)
        elif isinstance(target.step, float):
            raise ValueError(
                f"the step of {target.name!r}, {target.step:g}, does not divide its period, "
                f"{circle.period:g}; give its true step, or step=None"
            )
        else:
            grid = None
    if grid and not resolved.were_named:
        atoms = tuple(atom for atom in atoms if _stands_out(atom, grid, circle, column))
    chief = resolved.chief_atom if resolved.chief_atom in atoms else None
    may_be_cut = target.bounds is not None
    return replace(resolved, grid=grid, atoms=atoms, chief_atom=chief, may_be_cut=may_be_cut)


def periodic_frame(
    columns: Sequence[InputColumn],
    resolved: Resolved,
    reference: int | None,
    as_given: InputColumn,
) -> Frame:
    """The frame of the last of `columns`. `as_given` is that column before it was wrapped."""
    target = columns[-1]
    assert target.circle is not None
    frame = replace(
        plain_frame(resolved),
        codes=codes_beside(resolved.atoms, resolved.atoms, math.inf),
        relative_to=reference,
        subtracts=reference is not None,
        sentinels=sentinels_of(columns, [] if reference is None else [reference]),
    )
    samples = []
    for side, table in enumerate(target.tables):
        own = [column.samples[side] for column in columns]
        angles = frame.into(own, side, np.full(len(own[-1]), 0.5), has_equality=False)
        is_angle = frame.is_moved(own) & ~on_atoms(own[-1], resolved.atoms)
        rows = np.flatnonzero(is_angle)[: constants.CENTRE_ROWS]
        inputs = [values[rows] for values in own[:-1]]
        samples.append((inputs, angles[rows], table.source.pilot.weights[rows]))
    centres = find_centres(samples, target.circle, [column.circle for column in columns[:-1]])
    centres[0] = _pinned(centres[0], columns)
    starts = [
        _start_of(values[as_given.is_measured(values)], target.circle, resolved.grid)
        for values in as_given.samples
    ]
    centres = [replace(own, start=start) for own, start in zip(centres, starts, strict=True)]
    return replace(frame, circle=target.circle, centres=tuple(centres))


def _pinned(centre: Centre, columns: Sequence[InputColumn]) -> Centre:
    """The simulation's centre, which must not turn with a control that is constant there."""
    offset, lines = centre.offset, []
    for line in centre.lines:
        if (constant := columns[line.input].sim_constant) is None:
            lines.append(line)
        else:
            offset += float(np.interp(constant, line.points, line.values))
    return replace(centre, offset=offset, lines=tuple(lines))


def _wrapped(name: str, circle: Circle, sentinels: Sequence[float], rows: Table) -> Table:
    given = rows.columns[name]
    values = np.where(on_atoms(given.astype(np.float64), sentinels), given, circle.wrap(given))
    is_whole = given.dtype.kind != "f" and circle.period.is_integer()
    return replace(
        rows, columns={**rows.columns, name: values.astype(np.int64) if is_whole else values}
    )


def _stands_out(atom: float, grid: Grid, circle: Circle, column: InputColumn) -> bool:
    """Whether an atom has far more rows than the points beside it, as a calm wind has at 0."""
    if atom in column.sentinels:
        return True
    steps = np.rint(circle.around_zero.wrap(column.values - atom) / grid.step)
    before, own, after = (np.count_nonzero(steps == k) for k in (-1, 0, 1))
    return bool(own > constants.LONE_SPIKE * max(before, after))


def _start_of(values: Floats, circle: Circle, grid: Grid | None) -> float:
    """Where the interval of one sample begins. Winds from 10 to 360 degrees start at 10."""
    start = circle.seam if is_within(circle, values) else seam_of(values, circle.period)
    if grid and len(values):
        lacks_first = values.min() > start + grid.step / 2
        if lacks_first and values.max() > start + circle.period - grid.step / 4:
            return start + grid.step
    return start
