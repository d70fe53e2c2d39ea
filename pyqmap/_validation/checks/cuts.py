"""The share of events that pass each of the user's cuts and a selection, against the data's."""

from functools import partial
from typing import Any

from pyqmap._validation.checks.base import Check, SummaryRow, Verdict, efficiency_metrics
from pyqmap._validation.checks.measures.efficiency import Efficiency
from pyqmap._validation.checks.measures.limits import RATIO_FALSE_ALARMS
from pyqmap._validation.checks.measures.outcomes import Outcomes
from pyqmap._validation.samples.comparison import Comparison, ReplicaSample
from pyqmap._validation.samples.selection import SELECTION
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._validation.samples.user_tables import check_booleans
from pyqmap._weighted import Weighted


class CutsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        self.efficiencies: dict[str, Efficiency] = {}
        self.by_event: list[str] = []  # the cuts that took whole events' weights
        count = len(comparison.cuts) + bool(comparison.selection)
        false_alarm = RATIO_FALSE_ALARMS / max(count, 1)
        if comparison.selection:
            weights = (sample.weights for sample in comparison.whole)
            outcomes = BeforeAfterData(*map(Outcomes.of, comparison.passes, weights))
            self.efficiencies[SELECTION] = Efficiency(outcomes, false_alarm)
        for name, function in comparison.cuts.items():
            columns = comparison.evaluator.on_all(function)
            outcomes = columns.map(partial(_outcomes, function.label))
            self.efficiencies[name] = Efficiency(outcomes, false_alarm)
            if comparison.evaluator.is_by_event(function):
                self.by_event.append(name)

    def add_replica(self, replica: ReplicaSample) -> None:
        if replica.comparison.selection:
            outcomes = Outcomes.of(replica.passes, replica.comparison.whole.after.weights)
            self.efficiencies[SELECTION].add_replica(outcomes)
        for name, function in replica.comparison.cuts.items():
            outcomes = _outcomes(function.label, replica.evaluate(function))
            self.efficiencies[name].add_replica(outcomes)

    def verdicts(self) -> list[Verdict]:
        verdicts = []
        for name, efficiency in self.efficiencies.items():
            outcome = "failing" if efficiency.of_failing else "passing"
            row = SummaryRow.of_efficiency("Cut", f"ratio of {outcome} shares", efficiency)
            verdicts.append(Verdict(name, f"the cut {name}", [row], row.has_power))
        return verdicts

    def metrics(self) -> dict[str, Any]:
        return {name: efficiency_metrics(own) for name, own in self.efficiencies.items()}


def _outcomes(label: str, column: Weighted) -> Outcomes:
    check_booleans(label, column.values)
    return Outcomes.of(column.values == 1, column.weights)
