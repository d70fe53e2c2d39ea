"""Draw the random part of a sample that a fit holds in memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._shards import Shards, Sums
from pyqmap._training import constants
from pyqmap._training.rows.passes import on_tables, totals
from pyqmap._training.rows.sample import Table, draws
from pyqmap._training.rows.source import RowSource
from pyqmap._training.rows.survey import Survey
from pyqmap._training.running.run import Run
from pyqmap._weighted import effective_rows


def with_pilot(shards: Shards, survey: Survey, most_rows: int, run: Run) -> RowSource[Table]:
    """The sample with about `most_rows` in its pilot, and with weights of a mean size of 1."""
    share = min(most_rows / survey.rows, 1.0)
    scaled = partial(_divided, survey.mean_weight)
    [(total, squares, pieces)] = totals([(shards, on_tables(partial(_drawn, survey, share)))], run)
    pilot = Table.joined(pieces)
    pilot = pilot.select(np.argsort(pilot.ids))
    if share == 1:
        return RowSource(pilot)
    gain = np.clip(total**2 / squares / max(effective_rows(pilot.weights), 1), 1, 1 / share)
    return RowSource(pilot, 1 / share, float(gain), shards, steps=(scaled,))


def _divided(unit: float, table: Table) -> Table:
    return replace(table, weights=table.weights / unit)


def _drawn(survey: Survey, share: float, table: Table) -> Sums:
    """A chunk's total weight, its total squared weight, and the rows that it gives to the pilot.

    A row is drawn with the chance `share`, or a higher one if it is heavy or has a rare value of a
    control, since the pilot would otherwise miss such rows. A heavy row's weight is divided by the
    factor that favoured it. A rare value needs no such correction, since a choice by the controls
    changes no conditional distribution.
    """
    table = _divided(survey.mean_weight, table)
    chances = np.full(len(table), share)
    n_values = sum(len(census.values) for census in survey.censuses.values())
    for name, (values, rows) in survey.censuses.items():
        quota = constants.RARE_SHARE * share * survey.rows / n_values
        index = np.searchsorted(values, table.columns[name]).clip(max=len(values) - 1)
        chances = np.clip(quota / rows[index], chances, 1)
    favours = np.clip(np.abs(table.weights) / constants.HEAVY_ROW, 1, 1 / chances)
    lighter = replace(table, weights=table.weights / favours)
    drawn = lighter.select(draws(table.ids, 0) < chances * favours)
    return [table.weights.sum(), np.square(table.weights).sum(), [drawn]]
