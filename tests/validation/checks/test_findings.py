"""A new check needs only its class and its entry in `CHECKS`."""

import numpy as np
import pytest
from closure_cases import Page, built_map, samples

import pyqmap
from pyqmap._validation.checks.base import (
    Check,
    SummaryRow,
    Verdict,
    discrepancy_metrics,
    verdict_metrics,
)
from pyqmap._validation.checks.findings import CHECKS
from pyqmap._validation.checks.measures.limits import Discrepancy


class MeanCheck(Check):
    limit = 0.0

    def __init__(self, comparison):
        before, after, data = comparison.samples.map(
            lambda sample: np.average(sample.columns["y"], weights=sample.weights)
        )
        self.gap = Discrepancy(abs(before - data), abs(after - data), 0.05, self.limit)
        self.n_replicas = 0

    def add_replica(self, replica):
        self.n_replicas += 1

    def verdicts(self):
        row = SummaryRow.of_discrepancy("Gap", "of the <mean>", self.gap)
        return [Verdict("mean of y", "the mean", [row], row.has_power)]

    def metrics(self):
        own = discrepancy_metrics("gap", self.gap) | verdict_metrics(self.gap)
        return own | {"replicas": self.n_replicas}


@pytest.mark.parametrize(("limit", "verdict"), [(0.0, "fail"), (9.0, "pass")])
def test_a_listed_check_is_judged_and_shown_everywhere(monkeypatch, limit, verdict):
    monkeypatch.setitem(CHECKS, "mean", MeanCheck)
    monkeypatch.setattr(MeanCheck, "limit", limit)
    report = pyqmap.closure(built_map(), *samples(3000), replicas=[built_map()] * 2)
    found = report.metrics
    assert found["columns"]["y"]["verdict"] == found["classifier"]["verdict"] == "pass"
    assert found["verdict"] == found["mean"]["verdict"] == verdict
    assert found["mean"]["replicas"] == 2
    assert any("checks of the mean" in note for note in found["notes"]) == (verdict == "pass")

    after = f"{found['mean']['gap_after']:.4f}"
    [line] = (line for line in str(report).splitlines() if line.startswith("mean of y"))
    words = ["pass", "(no", "power)"] if verdict == "pass" else [verdict]
    assert line.split()[-2 - len(words) :] == [after, f"{limit:.4f}", *words]

    text = " ".join(Page(report._page()).text.split())
    opening, _, sections = text.partition("What is compared")
    for part in opening, sections:
        row = part.partition(f"mean of y{verdict}")[2]
        assert after in row
        assert "Gap: of the <mean>" in row
    assert (f"What failed: mean of y. Gap: of the <mean>, at {after}" in text) == (
        verdict == "fail"
    )
