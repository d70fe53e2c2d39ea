"""How well the reweighting matched each control. This does not judge the map: it has no verdict."""

from typing import Any, NamedTuple

from pyqmap._validation.checks.base import Check, discrepancy_metrics
from pyqmap._validation.checks.measures.histogram import Histogram, category_histogram
from pyqmap._validation.checks.measures.limits import Discrepancy, whole_ks
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData


class ReweightedControl(NamedTuple):
    """Here `before` and `after` mean before and after the reweighting."""

    name: str
    ks: Discrepancy
    histogram: Histogram


class ControlsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        _, sim, data = comparison.whole
        samples = BeforeAfterData(comparison.not_reweighted.before, sim, data)
        self.reweighted: list[ReweightedControl] = []
        for control in comparison.qmap.controls:
            name, labels = control.name, control.labels
            columns = BeforeAfterData(
                *(own[name].select(spaced_rows(len(own), PICTURE_ROWS)) for own in samples)
            )
            histogram = category_histogram(columns, labels) if labels else Histogram(columns)
            self.reweighted.append(ReweightedControl(name, whole_ks(columns), histogram))

    def metrics(self) -> dict[str, Any]:
        return {control.name: discrepancy_metrics("ks", control.ks) for control in self.reweighted}
