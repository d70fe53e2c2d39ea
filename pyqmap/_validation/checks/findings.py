"""The list of checks, and the running of them."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from pyqmap._map import QuantileMap
from pyqmap._validation.checks.base import Check, Verdict, combined
from pyqmap._validation.checks.classifier import ClassifierCheck
from pyqmap._validation.checks.columns import ColumnsCheck
from pyqmap._validation.checks.controls import ControlsCheck
from pyqmap._validation.checks.correlations import CorrelationsCheck
from pyqmap._validation.checks.cuts import CutsCheck
from pyqmap._validation.checks.events import EventsCheck
from pyqmap._validation.checks.orderings import OrderingsCheck
from pyqmap._validation.samples.comparison import Comparison, ReplicaSample

# Each check under its key in `report.metrics`, which is also its name in the page's template.
# The metrics and the printed summary follow this order.
CHECKS: dict[str, type[Check]] = {
    "columns": ColumnsCheck,
    "cuts": CutsCheck,
    "controls": ControlsCheck,
    "classifier": ClassifierCheck,
    "correlations": CorrelationsCheck,
    "orderings": OrderingsCheck,
    "events": EventsCheck,
}

C = TypeVar("C", bound=Check)


class ClosureFindings:
    """The results of every check. `findings[CutsCheck]` gives one of them."""

    def __init__(self, comparison: Comparison, replicas: Sequence[QuantileMap]) -> None:
        self.checks = {key: kind(comparison) for key, kind in CHECKS.items()}
        for replica in replicas:
            sample = ReplicaSample(comparison, replica)
            for check in self.checks.values():
                check.add_replica(sample)
        self.inverted = comparison.qmap._model.inverted
        rounding = comparison.rounding
        self.rounded = {name: precision.words for name, precision in rounding.precisions.items()}
        self.spread = list(rounding.spread)  # the simulated targets that were spread over cells
        self.remarks: list[str] = []  # notes from whoever asked for the report

    def __getitem__(self, kind: type[C]) -> C:
        [check] = (check for check in self.checks.values() if type(check) is kind)
        return check

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for check in self.checks.values() for verdict in check.verdicts()]

    @property
    def is_decided(self) -> bool:
        """Whether any check at all could be judged."""
        return combined(own.verdict for own in self.verdicts) != "undecided"

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        """A report that could judge nothing fails, so that no program takes it for a pass."""
        return "pass" if combined(own.verdict for own in self.verdicts) == "pass" else "fail"
