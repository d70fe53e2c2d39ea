"""A simulation with one value of a control stands for all of the data's."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from maps import random_stage
from numpy.testing import assert_allclose, assert_array_equal
from value_cases import rms

import pyqmap
from pyqmap._model import Model, plain_controls
from pyqmap._training.pinning import with_pinned_sim

SHIFTS = np.random.default_rng(0).normal(0.3, 0.4, 100)
KINDS = {  # the simulation's constant, the data's values, and the shift at each
    "era": (0, np.arange(3), SHIFTS[:3]),
    "label": ("MC", np.array(["B", "A", "C"]), SHIFTS[:3]),
    "run": (1, 370_000 + 7 * np.arange(100), SHIFTS),
    "luminosity": (-1.0, np.linspace(0.5, 2, 5000), np.linspace(0, 1, 5000) ** 2),
}


def sample(kind, side, size=8000, seed=0):
    """The same seed gives the same events on both sides, each with a value of the data's."""
    (_, values, shifts), rng = KINDS[kind], np.random.default_rng(seed)
    index, eta = rng.integers(0, len(values), size), rng.uniform(-2, 2, size)
    return {"c": values[index], "eta": eta, "y": rng.normal(eta**2 + side * shifts[index])}


def simulation(kind, size=8000, seed=1):
    return sample(kind, 0, size, seed) | {"c": np.full(size, KINDS[kind][0])}


@cache
def fitted(kind, learner=None):
    learner = learner or pyqmap.Trees()
    return pyqmap.fit(simulation(kind), sample(kind, 1), x=["c", "eta"], y="y", learner=learner)


def assert_sim_is_the_same_for_every_value(qmap, events):
    shuffled = events | {"c": events["c"][::-1]}
    for target in qmap.targets:
        assert_array_equal(*(qmap.cdf(own, "sim")[target.name] for own in (events, shuffled)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_map_and_its_inverse_follow_the_data(kind):
    qmap, events, truth = fitted(kind), sample(kind, 0, seed=2), sample(kind, 1, seed=2)
    most = 0.125 if kind == "run" else 0.06  # a run has 80 rows
    assert rms(qmap.map_events(events)["y"] - truth["y"]) < most
    assert rms(qmap.inverse().map_events(truth)["y"] - events["y"]) < most
    assert_sim_is_the_same_for_every_value(qmap, events)
    if kind != "label":
        assert qmap.ranges["c"] == pytest.approx(KINDS[kind][1][[0, -1]], abs=0.01)


def test_a_network_in_a_chain_with_an_atom():
    pytest.importorskip("torch")

    def with_isolation(own, side):
        is_zero = np.random.default_rng(side).random(8000) < 0.3 + 0.2 * own["c"] * side
        return own | {"iso": np.where(is_zero, 0, np.random.default_rng(5).exponential(1, 8000))}

    sim, data = with_isolation(simulation("era"), 0), with_isolation(sample("era", 1), 1)
    qmap = pyqmap.fit(sim, data, x=["c", "eta"], y=["y", "iso"], learner=pyqmap.SQR(steps=500))
    events = with_isolation(sample("era", 0, seed=2), 0)
    assert_sim_is_the_same_for_every_value(qmap, events)
    moved = qmap.map_events(events)
    for era, shift in enumerate(SHIFTS[:3]):
        own = events["c"] == era
        assert np.mean((moved["y"] - events["y"])[own]) == pytest.approx(shift, abs=0.1)
        assert np.mean(moved["iso"][own] == 0) == pytest.approx(0.3 + 0.2 * era, abs=0.04)


def test_data_of_one_era_says_nothing_of_the_others():
    with pytest.warns(UserWarning, match="of sim lies where data has no events"):
        qmap = pyqmap.fit(sample("era", 0, 500), simulation("era", 500), x="c", y="y")
    assert qmap.ranges == {"c": (0, 0)}


@pytest.mark.parametrize("form", ["shared", "network"])
def test_a_pinned_side_is_the_old_one_at_those_values(form, backend):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, 3, "y", form=form)
    events = {name: rng.normal(size=500) for name in "abcy"}
    old, new = (
        pyqmap.QuantileMap(Model(plain_controls(*"abc"), pyqmap.ALPHAS, (own,)))
        for own in (stage, with_pinned_sim(stage, {0: 0.3, 2: -0.5}))
    )
    at_pins = events | {"a": np.full(500, 0.3), "c": np.full(500, -0.5)}
    for side, given in ("sim", at_pins), ("data", events):
        expected = old.quantiles(given, side, backend=backend)["y"]
        assert_allclose(new.quantiles(events, side, backend=backend)["y"], expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["label", "run"])
def test_closure_checks_every_value(kind):
    qmap, sim, data = fitted(kind), simulation(kind, 2000, 3), sample(kind, 1, 2000, 4)
    metrics = pyqmap.closure(qmap, sim, data).metrics
    assert metrics["verdict"] == "pass"
    assert metrics["events"]["uncovered_share"]["data"] < 0.01
    if kind == "label":
        assert pyqmap.closure(qmap.inverse(), data, sim).metrics["verdict"] == "pass"
        wrong = data | {"y": data["y"] + 0.7 * (data["c"] == "C")}
        assert pyqmap.closure(qmap, sim, wrong).metrics["verdict"] == "fail"


def test_a_remembered_definition_does_not_choose_the_value_in_silence():
    model = fitted("era")._model
    job = {"job": {"column": {"c": "run > 360000"}}}
    qmap = pyqmap.QuantileMap(replace(model, provenance={**model.provenance, **job}))
    events = {"run": np.ones(1), "eta": np.zeros(1), "y": np.zeros(1)}
    with pytest.warns(UserWarning, match="add a column 'c' with the value of the data"):
        qmap.map_events(events)
    qmap.map_events(events | {"c": np.ones(1)})
    qmap.inverse().map_events(events)


def test_apply_asks_which_value_is_meant(tmp_path):
    parquet, pa = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    parquet.write_table(pa.table(simulation("era", 200)), tmp_path / "sim.parquet")
    with pytest.warns(UserWarning, match="one value of 'c' that the map's simulation had"):
        pyqmap.apply(fitted("era"), tmp_path / "sim.parquet", tmp_path / "a.parquet")
    pyqmap.apply(fitted("era"), tmp_path / "sim.parquet", tmp_path / "b.parquet", column={"c": "0"})
