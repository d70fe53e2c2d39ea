"""A check whose limits are too wide is never shown as a pass."""

import re

import pytest
from closure_cases import Page, built_map, samples

import pyqmap


def page_without_figures(report):
    report.figures = {}
    return report._page()


def test_wide_limits_are_undecided_in_the_metrics_the_summary_and_the_page():
    cuts = {"rare": lambda t: t.y > 6, "common": lambda t: t.y > 0}
    report = pyqmap.closure(built_map(), *samples(4000, "same"), cuts=cuts)
    found, column = report.metrics, report.metrics["columns"]["y"]
    tails = [t for kind in ("tails", "conditional_tails") for t in column[kind]["high"]]
    for check in *tails, *found["cuts"].values():
        low, high = check["limits"]
        assert check["verdict"] == ("pass" if low >= 0.25 and high <= 2 else "undecided")
    assert {tail["verdict"] for tail in tails} == {"pass", "undecided"}
    assert found["verdict"] == column["verdict"] == "pass"

    assert re.search(r"^rare .* undecided$", str(report), re.M)
    assert re.search(r"^y +\d+ tails undecided: .* undecided$", str(report), re.M)
    assert re.search(r"^y +Worst tail: .* pass( \(no power\))?$", str(report), re.M)
    source = page_without_figures(report)
    assert '<th>rare</th><td><span class="undecided">' in source
    assert '<th>rare</th><td><span class="pass">' not in source
    assert "tails undecided" in Page(source).text.partition("What is compared")[0]


def test_a_report_that_could_judge_nothing_does_not_pass():
    report = pyqmap.closure(built_map(), *samples(40, "same"))
    found, column = report.metrics, report.metrics["columns"]["y"]
    assert found["verdict"] == "fail"
    assert any(note.startswith("Nothing could be judged") for note in found["notes"])
    assert column["ks_verdict"] == column["worst_slice"]["verdict"] == "undecided"
    assert len(column["undecided_slices"]) == 7
    assert "pass" not in str(report)
    source = page_without_figures(report)
    assert 'class="pass"' not in source
    assert "What failed: Nothing could be judged" in " ".join(Page(source).text.split())


@pytest.mark.parametrize("n", [40, 400])
def test_a_gross_fault_fails_however_wide_the_limits(n):
    found = pyqmap.closure(built_map(shift=9.0), *samples(n, "same")).metrics
    assert found["verdict"] == found["columns"]["y"]["verdict"] == "fail"
    assert not any(note.startswith("Nothing could be judged") for note in found["notes"])
