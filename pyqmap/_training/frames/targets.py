"""Settle each target of a chain: its range, and the frame in which it is fitted."""

from collections.abc import Sequence
from dataclasses import replace

from pyqmap._model import Control, Target
from pyqmap._training.frames.columns import InputColumn
from pyqmap._training.frames.orderings import find_orderings
from pyqmap._training.frames.periodic import (
    circle_of,
    periodic_frame,
    resolve_on_circle,
    wrapped_tables,
)
from pyqmap._training.frames.relative import relative_frame
from pyqmap._training.frames.rows import with_frame
from pyqmap._training.ranges.resolve import Resolved, resolve
from pyqmap._training.rows.tables import TrainingTable
from pyqmap._training.running.run import Run


def resolve_targets(
    targets: Sequence[Target],
    controls: Sequence[Control],
    tables: Sequence[TrainingTable],
    run: Run,
) -> tuple[list[Resolved], list[TrainingTable]]:
    """The chain, and the tables with each periodic target in the interval in which it is read."""
    columns = [
        InputColumn(own.name, tables, own._circle, is_label=own.labels is not None, is_control=True)
        for own in controls
    ]
    chain = []
    for target in targets:
        reference = _named_reference(target, columns)
        column, frame = InputColumn(target.name, tables), None
        if reference is not None and columns[reference].sim_constant is not None:
            # The simulation is mapped with the data's values of that control, which are not its
            # own, so they must not be subtracted. The true map is the same either way.
            reference = None
        if circle := circle_of(target, column):
            named = target.atoms if isinstance(target.atoms, tuple) else ()
            apart = tuple(atom for atom in named if not circle.seam <= atom < circle.end)
            as_given = replace(column, known_sentinels=apart)
            tables = wrapped_tables(as_given, circle)
            columns.append(InputColumn(target.name, tables, circle, False, as_given.sentinels))
            resolved = resolve_on_circle(target, columns[-1], circle)
            frame = periodic_frame(columns, resolved, reference, as_given)
        else:
            resolved = resolve(target, tables)
            low, high = resolved.bounds
            apart = tuple(atom for atom in resolved.atoms if atom and not low <= atom <= high)
            columns.append(replace(column, known_sentinels=apart + resolved.strays))
            if target.relative_to is not None:
                orderings = find_orderings(columns, resolved, reference, run)
                if reference is None and orderings:
                    reference = orderings[0].order.input
                if reference is not None:
                    frame = relative_frame(columns, resolved, reference, orderings)
        if frame:
            # A user who turns the atoms off wants a map without jumps, which "auto" must respect.
            allows_atoms = target.atoms != () or target.relative_to != "auto" or bool(frame.grid)
            names = [own.name for own in columns]
            resolved = with_frame(resolved, frame, names, tables, allows_atoms)
        chain.append(resolved)
    return chain, list(tables)


def _named_reference(target: Target, inputs: Sequence[InputColumn]) -> int | None:
    """The index of the input that the user gave as `relative_to`."""
    if target.relative_to in ("auto", None):
        return None
    numbers = [own.name for own in inputs if not own.is_label]
    if target.relative_to not in numbers:
        listed = f", such as {numbers[-1]!r}" if numbers else ", of which it has none"
        raise ValueError(
            f"{target.name!r} is relative to {target.relative_to!r}; "
            f"use a numeric control or an earlier target{listed}"
        )
    return [own.name for own in inputs].index(str(target.relative_to))
