"""Faults that show in a column's distribution, slices or tails."""

import numpy as np
import pytest
from closure_cases import (
    ALPHAS,
    built_map,
    closure_metrics,
    samples,
    stage,
    stairs,
)
from scipy import stats

import pyqmap
from pyqmap._model import Model, plain_controls

SIM, DATA = samples(4000)


def test_without_controls_the_distances_are_the_plain_ones():
    qmap = pyqmap.fit(*samples(4000, seed=1), y="y")
    column = closure_metrics(qmap, SIM, DATA)["columns"]["y"]
    corrected = qmap.map_events(SIM)["y"]
    assert column["ks_before"] == pytest.approx(stats.ks_2samp(SIM["y"], DATA["y"]).statistic)
    assert column["ks_after"] == pytest.approx(stats.ks_2samp(corrected, DATA["y"]).statistic)
    assert column["median_shift"] == pytest.approx(np.median(corrected - SIM["y"]), abs=0.01)


def test_fault_that_cancels_overall_fails_in_a_slice():
    sim, data = samples(30_000, "same")
    data["y"] += np.where(data["z"] > 1.3, 0.4, 0) - np.where(data["z"] < -1.3, 0.4, 0)
    column = closure_metrics(built_map(), sim, data)["columns"]["y"]
    assert column["ks_after"] < column["ks_noise"]
    assert column["verdict"] == "fail"
    assert column["worst_slice"]["where"].startswith(("z < -1.", "z ≥ 1."))


def test_wrong_correlation_fails_the_later_target():
    rng = np.random.default_rng(1)
    sim, data = samples(20_000, "same")
    for table, other in zip((sim, data), samples(20_000, "same"), strict=True):
        table["y2"] = other["y"]
    for table in sim, data:  # the same values at each x, in another order only in simulation
        steps = np.rint(table["x"]).clip(-3, 3) if table is sim else np.array([])
        for step in np.unique(steps):
            table["y2"][steps == step] = rng.permutation(table["y2"][steps == step])
    qmap = pyqmap.QuantileMap(Model(plain_controls("x", "z"), ALPHAS, (stage("y"), stage("y2"))))
    found = closure_metrics(qmap, sim, data)
    assert [column["verdict"] for column in found["columns"].values()] == ["pass", "fail"]
    assert found["columns"]["y2"]["ks_after"] < found["columns"]["y2"]["ks_noise"]
    assert found["correlations"]["largest_difference_after"] > 0.3


def test_a_tail_that_the_controls_hide_fails_at_fixed_conditions():
    sim, data = samples(60_000, "same")
    is_far = (data["x"] < -0.5) & (np.random.default_rng(1).random(60_000) < 0.012)
    data["y"][is_far] = 3.9 + 1.2 * stairs(data["x"][is_far])
    column = pyqmap.closure(built_map(), sim, data).metrics["columns"]["y"]
    assert column["ks_after"] < column["ks_limit"]
    assert {tail["verdict"] for tail in column["tails"]["high"]} == {"pass"}
    assert column["verdict"] == "fail"
