"""Settle what kind of variable each control is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Circle, Control, on_atoms, resolved_control
from pyqmap._notices import warn
from pyqmap._training.ranges.periods import find_period, seam_of
from pyqmap._training.ranges.sentinels import find_sentinels
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.rows.tables import TrainingTable


def resolve_controls(
    controls: Sequence[Control], tables: Sequence[TrainingTable]
) -> tuple[tuple[Control, ...], list[TrainingTable]]:
    """The controls without an ``"auto"``, and the tables with them as a stage will see them."""
    resolved = tuple(_resolved(control, tables) for control in controls)
    circles = {own.name: own._circle for own in resolved if own._circle}
    return resolved, [_on_circles(table, circles) if circles else table for table in tables]


def _resolved(control: Control, tables: Sequence[TrainingTable]) -> Control:
    name, period = control.name, control.period
    if period is None or control.labels is not None:
        return resolved_control(name, labels=control.labels)
    columns = [table.source.pilot.columns[name] for table in tables]
    # A simulation's constant, such as -1, says nothing of the circle.
    columns = [column for column in columns if column.min() < column.max()] or columns
    if isinstance(period, float):
        _warn_of_sentinels(name, np.concatenate(columns, dtype=float), period)
        return resolved_control(name, period=period, seam=seam_of(np.concatenate(columns), period))
    if circle := find_period(columns):
        return resolved_control(name, period=circle.period, seam=circle.seam)
    return resolved_control(name)


def _warn_of_sentinels(name: str, values: Floats, period: float) -> None:
    """A sentinel beside one turn of values would be taken for one of them."""
    sentinels = find_sentinels(values)
    others = values[~on_atoms(values, sentinels)]
    if not sentinels or np.ptp(others) > period or np.ptp(values) < period:
        return
    twin = Circle(seam_of(others, period), period).wrap(sentinels[0])
    warn(
        f"the control {name!r} holds {sentinels[0]:g}, which seems to mark a missing value, but "
        f"with the period {period:g} it is the same as {twin:g}; add a control that is 1 in those "
        "rows and 0 elsewhere, or give it no period"
    )


def _on_circles(table: TrainingTable, circles: Mapping[str, Circle]) -> TrainingTable:
    """The table with each periodic control in the interval in which the map will read it."""
    source, extremes = table.source.then(partial(_wrapped, circles)), dict(table.survey.extremes)
    for name, circle in circles.items():
        values = np.append(source.pilot.columns[name], circle.wrap(extremes[name]))
        extremes[name] = np.array([values.min(), values.max()])
    return replace(table, source=source, survey=replace(table.survey, extremes=extremes))


def _wrapped(circles: Mapping[str, Circle], rows: Table) -> Table:
    wrapped = {name: circle.wrap(rows.columns[name]) for name, circle in circles.items()}
    return replace(rows, columns={**rows.columns, **wrapped})
