"""Closure with a category, or with integers that are no points on a line."""

import awkward as ak
import numpy as np
import pytest
from text_case import LABELS, SHIFTS, fitted_map, sample

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, Target, resolved_control
from pyqmap._validation.report.text import printable


def tick_labels(figure):
    return {text.get_text() for axes in figure.axes for text in axes.get_xticklabels()}


def identity(labels):
    side = Side((Sum(-1.28), Sum(0.0), Sum(1.28)))
    stage = Stage(Target("y", bounds=None, atoms=None, step=None), (), side, side, (2.0, 2.0))
    controls = (resolved_control("module", labels=labels),)
    return pyqmap.QuantileMap(Model(controls, (0.1, 0.5, 0.9), (stage,)))


def test_a_report_names_labels_and_its_functions_see_them(tmp_path):
    sim, data = sample(0, 3000, seed=1), sample(1, 3000, seed=1)
    data["y"][data["era"] == "2022EE"] += 0.5
    sim = {"era": ak.Array(sim["era"].tolist()), "y": ak.unflatten(sim["y"], 1)}
    report = pyqmap.closure(fitted_map(), sim, data, cuts={"late": lambda t: t["era"] == "2023"})
    assert report.metrics["columns"]["y"]["worst_slice"]["where"] == "era = 2022EE"
    assert report.metrics["verdict"] == "fail"
    assert report.metrics["cuts"]["late"]["after"] == pytest.approx(1 / len(SHIFTS), abs=0.02)
    for name in "profiles/y", "distribution/era":
        assert tick_labels(report.figures[name]) >= set(map(printable, LABELS))
    report.save(tmp_path / "report.html")
    assert "$x$ <b>" not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("as_text", [False, True])
def test_one_of_many_values_is_reweighted_and_blamed(as_text):
    rng, labels = np.random.default_rng(0), tuple(f"m{index:03}" for index in range(100))
    shares = np.tile([0.005, 0.015], 50)
    modules = rng.choice(100, 12_000, p=shares), rng.choice(100, 12_000, p=shares[::-1])
    sim, data = (
        {"module": np.array(labels)[own] if as_text else own, "y": rng.normal(size=len(own))}
        for own in modules
    )
    data["y"][modules[1] == 42] += 2
    report = pyqmap.closure(identity(labels if as_text else None), sim, data)
    worst = report.metrics["columns"]["y"]["worst_slice"]
    assert worst["where"] == ("module = m042" if as_text else "module = 42")
    assert worst["ks_after"] > worst["ks_limit"]
    weights = zip(modules, report.weights.values(), strict=True)
    found, wanted = (np.bincount(own, weight) / weight.sum() for own, weight in weights)
    assert found == pytest.approx(wanted, rel=0.05)


def test_a_cut_sees_the_labels_that_one_simulation_stands_for():
    sim, data = sample(0, 3000) | {"era": ["MC"] * 3000}, sample(1, 3000)
    qmap = pyqmap.fit(sim, data, x="era", y="y")
    assert qmap.controls[0].labels == tuple(sorted([*LABELS, "MC"]))
    cuts = {"late": lambda t: (t["era"] == "2023") & (t["y"] > 0.7)}
    for table in sim, sim | {"y": ak.unflatten(sim["y"], 1)}:
        cut = pyqmap.closure(qmap, table, data, cuts=cuts).metrics["cuts"]["late"]
        assert cut["after"] == pytest.approx(0.5 / len(LABELS), abs=0.02)


def test_what_cannot_be_compared_is_refused():
    qmap, sim = identity(("a", "b")), {"module": ["a"] * 20, "y": np.arange(20.0)}
    with pytest.raises(ValueError, match="'a' in sim and 'b' in data, which share no label"):
        pyqmap.closure(qmap, sim, sim | {"module": ["b"] * 20})
    with pytest.raises(ValueError, match="'module' is 'c'"):
        pyqmap.closure(qmap, sim, sim | {"module": ["c"] * 20})
    with pytest.raises(ValueError, match=r"replicas\[1\] has other labels"):
        pyqmap.closure(qmap, sim, sim, replicas=[qmap, identity(("a", "c"))])
