"""The figures."""

import numpy as np
import pytest
from closure_cases import (
    ALPHAS,
    NAMES,
    Page,
    stage,
)
from matplotlib.figure import Figure

import pyqmap
from pyqmap._model import Model, plain_controls


def test_figures_are_matplotlib_objects_that_show_the_histograms(report):
    figure = report.figures[f"distribution/{NAMES[2]}"]
    assert isinstance(figure, Figure)
    shares = [patch.get_data().values.sum() for patch in figure.axes[0].patches]
    assert shares == pytest.approx([1, 1], abs=0.02)


def test_degenerate_columns_are_drawn(tmp_path):
    rng = np.random.default_rng(0)
    sim, data = (
        {
            "constant": np.full(15, 1e7),
            "flag": rng.random(15) < 0.5,
            "y": np.r_[1e30, rng.normal(size=14)].astype(np.float32),
        }
        for _ in range(2)
    )
    qmap = pyqmap.QuantileMap(Model(plain_controls("constant", "flag"), ALPHAS, (stage(),)))
    pyqmap.closure(qmap, sim, data).save(tmp_path / "report.html")
    assert "nan" not in Page((tmp_path / "report.html").read_text(encoding="utf-8")).text.split()


def test_target_that_is_all_atom_in_simulation_is_drawn(tmp_path):
    rng = np.random.default_rng(0)
    sim = {"x": rng.random(400), "y": np.zeros(400)}
    data = {"x": rng.random(400), "y": rng.normal(size=400).clip(0)}
    qmap = pyqmap.fit(sim, data, x="x", y=pyqmap.Target("y", atom=0), alphas=[0.1, 0.5, 0.9])
    report = pyqmap.closure(qmap, sim, data)
    report.save(tmp_path / "report.html")
    assert report.metrics["columns"]["y"]["median_shift"] is None
    assert "training sample" in (tmp_path / "report.html").read_text(encoding="utf-8")
