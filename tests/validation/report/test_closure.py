"""The report object: what it prints, displays, pickles and needs."""

import pickle
import subprocess
import sys

import pytest
from closure_cases import (
    Page,
    built_map,
    samples,
)

import pyqmap


def test_notebook_gets_the_page(report, source):
    [(tag, attrs)] = Page(report._repr_html_()).tags
    assert tag == "iframe"
    assert Page(attrs["srcdoc"]).text == Page(source).text


def test_drawn_report_pickles(report, source):
    assert list(pickle.loads(pickle.dumps(report)).figures) == list(report.figures)


def test_report_pickles_with_the_weights_and_without_the_events():
    report = pyqmap.closure(built_map(), *samples(20_000))
    content = pickle.dumps(report)
    assert len(content) < 50_000 + 2 * 8 * 20_000
    assert pickle.loads(content).metrics == report.metrics


def test_failure_stands_out(tmp_path):
    report = pyqmap.closure(built_map(shift=1.0), *samples(3000))
    assert str(report).startswith("Closure: fail, on 3,000 simulated and 3,000 data events")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        report.save(tmp_path / "absent" / "report.html")


def test_metrics_need_no_plotting_library(tmp_path):
    script = """
import sys
absent = "jinja2", "markupsafe", "matplotlib", "mplhep", "awkward", "pyarrow", "sklearn"
sys.modules.update(dict.fromkeys(absent))
import numpy as np, pyqmap
sim, data = ({"x": x, "y": y} for x, y in np.random.default_rng(0).normal(size=(2, 2, 300)))
qmap = pyqmap.fit(sim, data, x="x", y="y", alphas=[0.2, 0.8])
report = pyqmap.closure(qmap, sim, data, derived={"twice": lambda table: 2 * table["y"]})
print(report.metrics["events"]["sim"], report._repr_html_())
report.save("report.html")
"""
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.stdout == "300 None\n", run.stderr
    assert "ImportError: drawing the report needs matplotlib" in run.stderr
    assert "pyqmap[plot]" in run.stderr
    assert not list(tmp_path.iterdir())
