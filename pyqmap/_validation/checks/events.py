"""An account of each sample's rows: how many were used, dropped, left out or out of range."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._training.rows.fingerprint import share_seen
from pyqmap._validation.checks.base import Check
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers, effective_rows


@dataclass(frozen=True)
class RowAccount:
    table_rows: int  # the events, as given
    is_jagged: bool  # whether the other counts are of objects
    checked_share: float  # less than 1 if the sample was too large to check whole
    used: int
    dropped: int  # for a value that is not finite
    effective: float  # after the reweighting
    uncovered: float  # the share of the weight in regions that the other sample barely reaches
    out_of_range: int | None  # None if the map has no ranges
    out_of_range_by_control: dict[str, int]
    trained_on: float | None  # the share that the map was fitted on; None if it cannot tell


class EventsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        qmap, as_read, final = comparison.qmap, comparison.as_read, comparison.whole
        of_sim, of_data = comparison.left_out()
        self.ranges, self.categories = qmap.ranges, list(qmap._codebooks)
        self.sides = {
            "sim": _account(qmap, comparison.sim, as_read.before, final.before.weights, of_sim),
            "data": _account(qmap, comparison.data, as_read.data, final.data.weights, of_data),
        }

    @property
    def is_jagged(self) -> bool:
        return any(account.is_jagged for account in self.sides.values())

    def metrics(self) -> dict[str, Any]:
        sim, data = self.sides["sim"], self.sides["data"]
        return {
            "sim": sim.used,
            "data": data.used,
            "table_rows": {"sim": sim.table_rows, "data": data.table_rows},
            "checked_share": {"sim": sim.checked_share, "data": data.checked_share},
            "out_of_range": sim.out_of_range,
            "data_out_of_range": data.out_of_range,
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
    outside, by_control = np.zeros(len(as_read), bool), {}
    for name, (low, high) in (qmap.ranges or {}).items():
        values = as_read.columns[name]
        if circle := qmap.controls[qmap.inputs.index(name)]._circle:
            values = circle.wrap(values).astype(values.dtype)
        with np.errstate(over="ignore"):  # a float32 column is compared with float32 ends
            beyond = (values < low) | (values > high)
        outside |= beyond
        by_control[name] = int(beyond.sum())
    fingerprints = qmap._model.provenance.get("fingerprints", {})
    as_given = {name: np.full(len(as_read), value) for name, value in given.constants.items()}
    columns = [as_given.get(name, as_read.columns[name]) for name in qmap.inputs]
    return RowAccount(
        table_rows=given.n_events,
        is_jagged=given.n_events != len(given.kept),
        checked_share=given.checked_share,
        used=len(as_read),
        dropped=given.row_filter.dropped,
        effective=effective_rows(final_weights),
        uncovered=float(np.average(left_out, weights=np.abs(as_read.weights))),
        out_of_range=None if qmap.ranges is None else int(outside.sum()),
        out_of_range_by_control=by_control,
        trained_on=max((share_seen(columns, own) for own in fingerprints.values()), default=None),
    )
