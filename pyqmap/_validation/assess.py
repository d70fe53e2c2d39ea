"""`impact`: read a sample, sum what the map does to it, and return the report."""

import operator
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

from pyqmap._floats import with_default_floats
from pyqmap._map import QuantileMap
from pyqmap._notices import warn
from pyqmap._tables import Table
from pyqmap._validation.arguments import check_functions, check_map
from pyqmap._validation.effects.results import Effects
from pyqmap._validation.effects.sums import ImpactSums
from pyqmap._validation.effects.survey import EVENTS, ImpactSurvey
from pyqmap._validation.report.about import describe
from pyqmap._validation.report.impact import ImpactReport
from pyqmap._validation.samples.gathering import gather
from pyqmap._validation.samples.user_tables import TableFunction


@with_default_floats
def impact(
    qmap: QuantileMap,
    events: Table,
    *,
    weight: Any = None,
    cuts: Mapping[str, TableFunction] | None = None,
    derived: Mapping[str, TableFunction] | None = None,
    key: Any = None,
) -> ImpactReport:
    """Show what a map does to a sample that has no data to compare with, such as a signal.

    Every number comes from all events, and is computed again with each of the map's replicas and
    variations. A target's mean and shift leave out sentinels such as -999.

    Parameters
    ----------
    qmap
        The map.
    events
        A table, as for `QuantileMap.map_events`. Rows with a non-finite input or weight are
        dropped, with a warning.
    weight
        A column name or an array. Negative weights count with their sign.
    cuts
        ``{name: function(table)}``, where each gives booleans. It is called on the table as it is,
        and with its targets corrected. On a Dask collection of over a million rows, it gets one
        partition at a time.
    derived
        ``{name: function(table)}``, called like `cuts`: further quantities whose mean is wanted.
        A function leaves a row out by giving NaN for it.
    key
        What identifies an event, as in `QuantileMap.map_events`.

    Returns
    -------
    ImpactReport
        It prints as a summary and displays in a notebook. ``.metrics`` holds the numbers,
        ``.figures`` the plots, and ``.save("impact.html")`` writes both to one page.

    Examples
    --------
    >>> import numpy as np
    >>> import pyqmap
    >>> rng = np.random.default_rng(0)
    >>> def sample(mean):
    ...     return {"energy": rng.normal(mean, 5, 20_000)}
    >>> qmap = pyqmap.fit(sample(50), sample(52), y="energy")
    >>> report = impact(qmap, sample(55), cuts={"high": lambda table: table["energy"] > 55})
    >>> high = report.metrics["cuts"]["high"]
    >>> round(high["before"], 1), round(high["after"], 1)
    (0.5, 0.7)
    """
    check_map(qmap)
    check_functions(qmap, derived, cuts)
    cuts, derived = cuts or {}, derived or {}
    given = gather(qmap, events, weight, key, [*cuts.values(), *derived.values()], EVENTS)
    survey = ImpactSurvey(qmap, given, cuts, derived)
    if given.on_partitions:  # Dask runs a task on each core already
        sums = reduce(operator.add, given.on_partitions(partial(survey.of_table, threads=1)))
    else:
        sums = survey.sums(given)
    return report_of(survey, sums, describe(qmap, len(qmap.replicas), {"Sample": weight}))


def report_of(survey: ImpactSurvey, sums: ImpactSums, about: Mapping[str, str]) -> ImpactReport:
    """`sums` are those of the whole sample."""
    effects = Effects(survey, sums)
    if sums.row_filter.dropped:
        warn(f"dropped for a non-finite value: {sums.row_filter.loss}")
    for name in survey.as_in_sim:
        warn(
            f"{name!r} has the one value that it had in the map's simulation, so all events are "
            "corrected to the data of that value; give each event the value that it stands for"
        )
    return ImpactReport(effects, about)
