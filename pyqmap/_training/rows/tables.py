"""From the shards of the user's tables to their sources of rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Control, on_atoms
from pyqmap._shards import Shards
from pyqmap._training import constants
from pyqmap._training.rows.bins import is_continuous
from pyqmap._training.rows.copies import merged
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.passes import Piece, joined, totals, usable
from pyqmap._training.rows.pilot import with_pilot
from pyqmap._training.rows.sample import Table
from pyqmap._training.rows.source import RowSource
from pyqmap._training.rows.survey import Survey, surveying
from pyqmap._training.rows.weights import Balance, imbalance
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side
from pyqmap._usable import MIN_ROWS, RowFilter, warn_of_losses
from pyqmap._weighted import effective_rows

MAX_VALUE = 1e100  # leaves room below the model's limit on leaves and coefficients


@dataclass(frozen=True)
class TrainingTable:
    """One of the tables that a fit was given."""

    name: str  # the argument that held it
    survey: Survey
    source: RowSource[Table]  # whose weights are balanced over the controls, with a mean size of 1
    is_too_few: bool  # whether uneven weights leave too few effective rows to fit anything
    as_given: RowSource[Table]  # with the user's own weights


def training_tables(
    given: Mapping[str, Shards],
    controls: Sequence[str],
    can_stream: bool,
    run: Run,
    stacklevel: int,
) -> list[TrainingTable]:
    """Survey each table, draw its pilot and balance its weights. Warn of lost and dominant rows.

    For a learner that cannot stream, the pilots hold all rows.
    """
    surveys, kept = zip(*_surveys(given, controls, run), strict=True)
    warn_of_losses([survey.row_filter for survey in surveys], stacklevel + 1)
    if not can_stream and any(survey.rows > constants.MEMORY_ROWS for survey in surveys):
        warnings.warn(
            f"this learner holds all {sum(survey.rows for survey in surveys):,} rows in memory; "
            "the default one reads them in passes",
            stacklevel=stacklevel + 1,
        )
    prepare = partial(_prepared, controls, can_stream, run)
    if any(shards.client for shards in given.values()):
        tables = list(map(prepare, given, given.values(), surveys, kept))
    else:
        tables = side_by_side(prepare, given, given.values(), surveys, kept)
    for table in tables:
        if cause := imbalance(table.name, table.as_given.pilot.weights):
            effect = "can learn nothing from it" if table.is_too_few else "will be coarse"
            warnings.warn(f"{cause}, so the fit {effect}; check them", stacklevel=stacklevel + 1)
    return tables


def _prepared(
    controls: Sequence[str],
    can_stream: bool,
    run: Run,
    name: str,
    shards: Shards,
    survey: Survey,
    kept: Sequence[Piece | None],
) -> TrainingTable:
    of_shards = survey
    if survey.rows <= constants.MEMORY_ROWS or not can_stream:
        table = _in_memory(shards, kept, controls, run)
        shards = Shards([[(table.columns, table.weights)]], iter)
        of_shards = survey.recounted(table)
    as_given = with_pilot(shards, of_shards, constants.PILOT_ROWS if can_stream else 2**62, run)
    survey.row_filter.checked_weights(as_given.pilot.weights * of_shards.mean_weight, "a fit")
    source = as_given.then(Balance.of(as_given.pilot, controls).applied)
    is_uneven = bool(imbalance(name, as_given.pilot.weights))
    is_too_few = is_uneven and effective_rows(source.pilot.weights) < MIN_ROWS
    return TrainingTable(name, survey, source, is_too_few, as_given)


def informative(tables: Sequence[TrainingTable]) -> Sequence[TrainingTable]:
    """The tables to fit.

    If one has too few effective rows, both sides get the better table, so the map changes nothing.
    """
    if not any(table.is_too_few for table in tables):
        return tables
    return [max(tables, key=lambda table: effective_rows(table.source.pilot.weights))] * len(tables)


def common_ranges(
    tables: Sequence[TrainingTable], controls: Sequence[str]
) -> tuple[tuple[float, float], ...]:
    """For each control, the range that every table covers. A constant simulation covers any."""
    ranges, constant = [], constant_in_sim(tables, controls)
    for control in controls:
        limiting = tables[1:] if control in constant else tables
        own = {table.name: table.survey.extremes[control].tolist() for table in limiting}
        low, high = max(r[0] for r in own.values()), min(r[1] for r in own.values())
        if low > high and np.float32(low) != np.float32(high):
            spans = " and ".join(f"{a:g} to {b:g} in {name}" for name, (a, b) in own.items())
            raise ValueError(
                f"the control {control!r} runs from {spans}, which do not overlap; "
                "check its units, or leave it out of x"
            )
        ranges.append((min(low, high), max(low, high)))
    return tuple(ranges)


def constant_in_sim(tables: Sequence[TrainingTable], controls: Sequence[str]) -> dict[str, float]:
    """The controls that have one value in the simulation and some other in the data, with it."""
    sim, data = tables[0].survey.extremes, tables[-1].survey.extremes
    constant = {name: float(sim[name][0]) for name in controls if np.ptp(sim[name]) == 0}
    return {
        name: value for name, value in constant.items() if not on_atoms(data[name], [value]).all()
    }


def has_continuous_control(tables: Sequence[TrainingTable], controls: Sequence[str]) -> bool:
    """Whether some control takes so many values that events rarely share a keyless draw."""
    pilots = [table.source.pilot for table in tables]
    return any(all(is_continuous(pilot.columns[c]) for pilot in pilots) for c in controls)


def with_many_values(
    tables: Sequence[TrainingTable], controls: Sequence[Control]
) -> tuple[ManyValues, ...]:
    """The categories and the integer controls that have more than a few values."""
    surveys, found = [table.survey for table in tables], []
    rows = sum(survey.rows for survey in surveys)
    for feature, control in enumerate(controls):
        if all(control.name in survey.censuses for survey in surveys):
            seen = [survey.censuses[control.name].values for survey in surveys]
            found.append(ManyValues.of(feature, seen, rows, control.labels is not None))
    return tuple(filter(None, found))


def _surveys(
    given: Mapping[str, Shards], controls: Sequence[str], run: Run
) -> list[tuple[Survey, list[Piece | None]]]:
    """Each table's survey and the pieces that it kept. Refuses what cannot be fitted."""
    tasks = [
        (shards, surveying(name, controls, constants.MEMORY_ROWS / max(len(shards.items), 1)))
        for name, shards in given.items()
    ]
    found = totals(tasks, run)
    for name, sums in zip(given, found, strict=True):
        if not sums:
            raise ValueError(f"{name} has no rows")
        survey: Survey = sums[0]
        survey.row_filter.check_count(survey.rows, "a fit")
        for column, extremes in survey.extremes.items():
            if (largest := np.abs(extremes).max()) > MAX_VALUE:
                raise ValueError(
                    f"{column!r} of {name} holds a value of size {largest:g}; the limit is "
                    f"{MAX_VALUE:g}, so rescale the column or drop the row"
                )
    return [(survey, kept) for survey, kept in found]


def _in_memory(
    shards: Shards, kept: Sequence[Piece | None], controls: Sequence[str], run: Run
) -> Table:
    """All usable rows, sorted by value and with copies merged, so their order does not matter.

    The shards are read again only if the survey has not `kept` all of them.
    """
    pieces = [piece for piece in kept if piece is not None]
    if len(pieces) < len(kept):
        [(pieces,)] = totals([(shards, lambda _, own: [list(own)])], run)
    table = usable(joined(pieces), RowFilter(""))
    first, *later = (values for name, values in table.columns.items() if name not in controls)
    keys = [first, *(table.columns[name] for name in controls), table.weights, *later]
    return merged(table.select(_order(keys)), controls)


def _order(keys: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """The rows sorted by these keys, the first one first."""
    order = np.argsort(keys[0])
    equal = np.diff(keys[0][order]) == 0
    tied = np.append(equal, False) | np.append(False, equal)  # the others need no further key
    order[tied] = order[tied][np.lexsort([key[order[tied]] for key in reversed(keys)])]
    return order
