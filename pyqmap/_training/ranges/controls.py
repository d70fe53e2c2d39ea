"""Settle what kind of variable each control is."""

from collections.abc import Sequence

import numpy as np

from pyqmap._model import Control, resolved_control
from pyqmap._training.ranges.periods import find_period, seam_of
from pyqmap._training.rows.tables import TrainingTable


def resolve_controls(
    controls: Sequence[Control], tables: Sequence[TrainingTable]
) -> tuple[tuple[Control, ...], list[TrainingTable]]:
    """The controls without an ``"auto"``, and the tables with them as a stage will see them."""
    resolved = tuple(_resolved(control, tables) for control in controls)
    return resolved, list(tables)


def _resolved(control: Control, tables: Sequence[TrainingTable]) -> Control:
    name, period = control.name, control.period
    if period is None or control.labels is not None:
        return resolved_control(name, labels=control.labels)
    columns = [table.source.pilot.columns[name] for table in tables]
    if isinstance(period, float):
        return resolved_control(name, period=period, seam=seam_of(np.concatenate(columns), period))
    if circle := find_period(columns):
        return resolved_control(name, period=circle.period, seam=circle.seam)
    return resolved_control(name)
