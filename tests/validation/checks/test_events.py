"""Rows outside the training range, and rows that the map was fitted on."""

import lightgbm
import numpy as np
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)

import pyqmap
from pyqmap._training.rows.fingerprint import Fingerprint, share_seen

SIM, DATA = samples(4000)


def test_events_outside_the_ranges_are_counted():
    events = closure_metrics(built_map(ranges=((-1, 1), (-2, 2))), SIM, DATA)["events"]
    outside = [np.sum((abs(t["x"]) > 1) | (abs(t["z"]) > 2)) for t in (SIM, DATA)]
    assert [events["out_of_range"], events["data_out_of_range"]] == outside
    assert events["sim"] == events["data"] == 4000


@pytest.mark.parametrize(("reach", "verdict"), [(1.1, "pass"), (1.4, "fail")])
@pytest.mark.parametrize("in_a_gap", [False, True])
def test_too_much_unchecked_data_fails(reach, verdict, in_a_gap):
    sim, data = samples(4000, "same")
    rng = np.random.default_rng(0)
    sim["z"], data["z"] = rng.uniform(0, 1, 4000), rng.uniform(0, reach, 4000)
    if in_a_gap:
        sim["z"] += (reach - 1) * (sim["z"] > 0.5)
    report = pyqmap.closure(built_map(), sim, data)
    assert report.metrics["verdict"] == verdict
    assert ("Share of the data not checked" in str(report)) == (verdict == "fail")


def test_training_sample_is_recognised():
    qmap = pyqmap.fit(SIM, DATA, y="y")
    fresh = samples(4000, seed=1)
    for found in closure_metrics(qmap, SIM, DATA), closure_metrics(qmap.inverse(), DATA, SIM):
        assert found["events"]["training_share"] == {"sim": 1, "data": 1}
        assert "training sample" in found["notes"][0]
    mixed = {"y": np.r_[fresh[0]["y"], SIM["y"]]}
    assert closure_metrics(qmap, mixed, fresh[1])["notes"][0].startswith(("About 4", "About 5"))
    assert closure_metrics(qmap, *fresh)["notes"] == []


def test_imported_map_has_no_ranges():
    def booster(table, alpha):
        rows = lightgbm.Dataset(table["x"][:, None], table["y"], params={"verbosity": -1})
        params = {"objective": "quantile", "alpha": alpha, "verbosity": -1, "num_threads": 1}
        return lightgbm.train(params | {"num_leaves": 7, "learning_rate": 0.3}, rows, 20)

    alphas = [0.05, 0.5, 0.95]
    sides = [[booster(table, alpha) for alpha in alphas] for table in samples(8000, seed=1)]
    qmap = pyqmap.QuantileMap.from_lightgbm(*sides, alphas, x="x", y="y")
    assert qmap.covers({"x": [-6, 0, 6], "y": [0, 1e9, 0]}).tolist() == [False, True, False]
    found = closure_metrics(qmap, SIM, DATA)
    assert found["events"]["out_of_range"] is None
    assert found["events"]["training_share"] == {"sim": None, "data": None}
    assert found["verdict"] == "pass"


def test_fingerprint_estimates_the_overlap():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3, 200_000))
    known = Fingerprint.of(list(rows[:, :100_000]), np.ones(100_000)).as_json()
    assert share_seen(list(rng.permutation(rows[:, :100_000], axis=1)), known) == 1
    assert share_seen(list(rows[:, :10_000].astype(np.float32)), known) == 1
    assert share_seen(list(rows), known) == pytest.approx(0.5, abs=0.08)
    assert share_seen(list(rows[:, 100_000:]), known) == 0


def test_fingerprint_takes_no_chance_match_for_training():
    first, second = np.random.default_rng(0).poisson(5, size=(2, 2, 5000))
    known = Fingerprint.of(list(first), np.ones(first.shape[1])).as_json()
    assert share_seen(list(second), known) == 0
    assert share_seen(list(first), known) == 1
