"""The calibration of docs/tag-and-probe.md runs as it is written, and gives the true efficiency."""

import contextlib
import io
from types import SimpleNamespace

import numpy as np
import pytest
from programs import ROOT, blocks, percentages, run

NAME = "docs/tag-and-probe.md"
PAGE = (ROOT / NAME).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The names that the Python examples define, and what each step printed."""
    folder, names = tmp_path_factory.mktemp("probes"), {}
    (folder / "probes.toml").write_text(*blocks("toml", NAME), encoding="utf-8")
    (folder / "efficiency.cpp").write_text(*blocks("cpp", NAME), encoding="utf-8")
    *samples, efficiency = blocks("python", NAME)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as python:
        exec("\n".join(samples), names)
        fit, impact, cpp = (run(command, folder) for command in blocks("sh", NAME))
        exec(efficiency, names)
    truth = names["efficiency"](names["probes"](500_000, names["eras"](500_000)))
    printed = {"fit": fit, "impact": impact, "cpp": cpp, "python": python.getvalue()}
    return SimpleNamespace(**names, **printed, truth=truth)


def test_the_efficiency_is_the_true_one_with_either_subtraction(done):
    assert "Closure: pass" in done.fit
    assert abs(done.efficiency(done.signal) - done.truth) >= 10
    for corrected in done.corrected.nominal, done.corrected.variations["sidebands"]:
        assert done.efficiency(corrected) == pytest.approx(done.truth, abs=1.5)
        assert 0 < corrected["r9"].min() < corrected["r9"].max() <= 1.02


def test_the_command_python_and_cpp_give_the_same_numbers(done):
    assert done.cpp == done.python
    _, after, statistical, *shifts, _ = percentages(done.impact, "identified ")
    expected = [after, statistical, np.linalg.norm(shifts)]
    assert percentages(done.python, "") == pytest.approx(expected, abs=0.011)


def test_the_page_quotes_those_numbers(done):
    assert percentages(PAGE, "The true efficiency") == pytest.approx([done.truth], abs=0.2)
    _, after, statistical, *shifts, _ = quoted = percentages(PAGE, "identified  ")
    found = percentages(done.impact, "identified ")
    assert found == pytest.approx(quoted, abs=statistical)  # a fit's bits vary by platform
    expected = [after, statistical, np.linalg.norm(shifts)]
    assert percentages(PAGE, "**") == pytest.approx(expected, abs=0.006)
