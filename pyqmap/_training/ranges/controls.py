"""Settle what kind of variable each control is."""

from collections.abc import Sequence

from pyqmap._model import Control, resolved_control
from pyqmap._training.rows.tables import TrainingTable


def resolve_controls(
    controls: Sequence[Control], tables: Sequence[TrainingTable]
) -> tuple[tuple[Control, ...], list[TrainingTable]]:
    """The controls without an ``"auto"``, and the tables with them as a stage will see them."""
    return tuple(resolved_control(own.name, labels=own.labels) for own in controls), list(tables)
