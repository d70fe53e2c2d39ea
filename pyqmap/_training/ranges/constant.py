"""Controls that are constant in the simulation, which then stands for each of the data's values.

The fit places the simulation at one value, and learns the dependence from the data. The finished
stage's simulated side is then pinned to that value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Control
from pyqmap._training.rows.sample import Table
from pyqmap._training.rows.survey import Census
from pyqmap._training.rows.tables import TrainingTable, constant_in_sim
from pyqmap._weighted import weighted_quantiles


def placed_among_data(
    tables: Sequence[TrainingTable], controls: Sequence[Control]
) -> list[TrainingTable]:
    """The tables, with each such control of the simulation at the data's median.

    Its own constant may lie anywhere, as run 1 does. A label needs no place, and stays.
    """
    names = constant_in_sim(tables, [own.name for own in controls if own.labels is None])
    if not names:
        return list(tables)
    sim, data = tables
    pilot, survey = data.source.pilot, sim.survey
    medians = {
        name: float(weighted_quantiles(pilot.columns[name], np.abs(pilot.weights), 0.5))
        for name in names
    }
    extremes = {name: np.array([value, value]) for name, value in medians.items()}
    censuses = {n: Census(np.array([v]), survey.censuses[n].rows) for n, v in medians.items()}
    survey = replace(
        survey, extremes={**survey.extremes, **extremes}, censuses=survey.censuses | censuses
    )
    return [replace(sim, survey=survey, source=sim.source.then(partial(_filled, medians))), data]


def _filled(values: Mapping[str, float], table: Table) -> Table:
    filled = {name: np.full(len(table), value) for name, value in values.items()}
    return replace(table, columns={**table.columns, **filled})
