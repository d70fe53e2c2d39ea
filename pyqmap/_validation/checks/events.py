"""An account of each sample's rows: how many were used, dropped, left out or not covered."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyqmap._engine.coverage import Uncovered
from pyqmap._map import QuantileMap
from pyqmap._training.rows.fingerprint import share_seen
from pyqmap._validation.checks.base import Check, SummaryRow, Verdict
from pyqmap._validation.checks.measures.outcomes import Outcomes
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers, effective_rows

_MOST_UNCHECKED = 0.2  # of the data, above which a report fails
_CHANCE = 3.5  # standard errors, by which a small sample may pass that share
_LEFT_OUT = 0.9  # A row that loses more of its weight is not checked.


@dataclass(frozen=True)
class RowAccount:
    table_rows: int  # the events, as given
    is_jagged: bool  # whether the other counts are of objects
    checked_share: float  # less than 1 if the sample was too large to check whole
    used: int
    dropped: int  # for a value that is not finite
    effective: float  # after the reweighting
    uncovered: float  # the share of the weight in regions that the other sample barely reaches
    unchecked: float  # the share in rows that the reweighting left out nearly or wholly
    unchecked_noise: float  # its standard error, if it were _MOST_UNCHECKED
    outside: Uncovered  # the rows that the map does not cover
    trained_on: float | None  # the share that the map was fitted on; None if it cannot tell


class EventsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        qmap, as_read, final = comparison.qmap, comparison.as_read, comparison.whole
        of_sim, of_data = comparison.left_out()
        self.is_imported = qmap.ranges is None
        self.sides = {
            "sim": _account(qmap, comparison.sim, as_read.before, final.before.weights, of_sim),
            "data": _account(qmap, comparison.data, as_read.data, final.data.weights, of_data),
        }
        # Each control, and any target that is to blame for some rows.
        shown = set(qmap._model.control_names).union(
            *(s.outside.by_input for s in self.sides.values())
        )
        self.covered = {n: qmap._coverage.words_for(n) for n in qmap.inputs if n in shown}

    @property
    def is_jagged(self) -> bool:
        return any(account.is_jagged for account in self.sides.values())

    def verdicts(self) -> list[Verdict]:
        """The other checks say nothing of the data that the reweighting left out."""
        data = self.sides["data"]
        share, noise = data.unchecked, data.unchecked_noise
        if share <= (limit := _MOST_UNCHECKED + _CHANCE * noise):
            return []
        numbers = "-", f"{share:.1%}", f"{noise:.1%}", f"{limit:.1%}"
        row = SummaryRow("Share of the data not checked", "", *numbers, "fail", True)
        return [Verdict("coverage", "the coverage", [row], True)]

    def metrics(self) -> dict[str, Any]:
        sim, data = self.sides["sim"], self.sides["data"]
        return {
            "sim": sim.used,
            "data": data.used,
            "table_rows": {"sim": sim.table_rows, "data": data.table_rows},
            "checked_share": {"sim": sim.checked_share, "data": data.checked_share},
            "out_of_range": None if self.is_imported else sim.outside.count,
            "data_out_of_range": None if self.is_imported else data.outside.count,
            "effective": {"sim": sim.effective, "data": data.effective},
            "dropped": {"sim": sim.dropped, "data": data.dropped},
            "uncovered_share": {"sim": sim.uncovered, "data": data.uncovered},
            "training_share": {"sim": sim.trained_on, "data": data.trained_on},
        }


def _account(
    qmap: QuantileMap,
    given: GivenSample,
    as_read: WeightedTable,
    final_weights: Numbers,
    left_out: Numbers,
) -> RowAccount:
    fingerprints = qmap._model.provenance.get("fingerprints", {})
    as_given = {name: np.full(len(as_read), value) for name, value in given.constants.items()}
    columns = [as_given.get(name, as_read.columns[name]) for name in qmap.inputs]
    unchecked = Outcomes.of(left_out > _LEFT_OUT, as_read.weights)
    return RowAccount(
        table_rows=given.n_events,
        is_jagged=given.n_events != len(given.kept),
        checked_share=given.checked_share,
        used=len(as_read),
        dropped=given.row_filter.dropped,
        effective=effective_rows(final_weights),
        uncovered=float(np.clip(np.average(left_out, weights=as_read.weights), 0, 1)),
        unchecked=unchecked.share(passing=True),
        unchecked_noise=math.sqrt(unchecked.variance(passing=True, share=_MOST_UNCHECKED)),
        outside=qmap._coverage.count([as_read.columns[name] for name in qmap.inputs]),
        trained_on=max((share_seen(columns, own) for own in fingerprints.values()), default=None),
    )
