"""A right map passes, whatever the spectra of the controls and the signs of the weights."""

import numpy as np
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)

from pyqmap._validation.samples.reweight import balance
from pyqmap._validation.samples.table import WeightedTable


def assert_closes(found):
    assert found["verdict"] == "pass"
    assert found["columns"]["y"]["ks_after"] < 1.2 * found["columns"]["y"]["ks_noise"]
    assert found["classifier"]["auc_after"] == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("spectra", ["same", "shifted", "falling", "correlated"])
def test_right_map_passes_whatever_the_spectra(spectra):
    found = closure_metrics(built_map(), *samples(30_000, spectra))
    assert_closes(found)
    assert found["columns"]["y"]["ks_before"] > 3 * found["columns"]["y"]["ks_noise"]
    assert found["classifier"]["auc_before"] > 0.57
    for control in found["controls"].values():
        assert control["ks_after"] < control["ks_noise"]


def test_negative_weights_count_with_their_sign():
    sim, data = samples(60_000)
    background = {name: values[:12_000] + 2 * (name == "y") for name, values in data.items()}
    sideband = samples(12_000, seed=1)[1]
    sideband["y"] += 2
    data = {name: np.concatenate([t[name] for t in (data, background, sideband)]) for name in data}
    weights = np.repeat([1.0, 1.0, -1.0], [60_000, 12_000, 12_000])
    assert_closes(closure_metrics(built_map(), sim, data, data_weight=weights))
    assert closure_metrics(built_map(), sim, data, data_weight=abs(weights))["verdict"] == "fail"


def test_signs_that_depend_on_the_controls_are_reweighted():
    sim, data = samples(80_000)
    negative = np.random.default_rng(2).random(80_000) < np.where(sim["x"] * sim["z"] > 0, 0.3, 0)
    assert_closes(
        closure_metrics(built_map(), sim | {"w": 1 - 2.0 * negative}, data, sim_weight="w")
    )


def test_weights_that_cancel_in_the_simulation_still_cancel_after_the_reweighting():
    pulls = []
    for seed in range(4):
        signs = np.random.default_rng(seed).permutation(np.repeat([1.0, -1.0], 2000))
        sim = WeightedTable(samples(6000, "same", seed)[0], np.r_[np.ones(2000), signs])
        data = WeightedTable(samples(2000, "same", seed + 10)[1], np.ones(2000))
        cancelling = (sim.weights * balance(sim, data, ["x", "z"])[0])[2000:]
        pulls.append(cancelling.sum() / np.linalg.norm(cancelling))
    assert abs(np.mean(pulls)) < 0.75


def test_data_beyond_the_simulation_is_left_out_and_counted():
    found = closure_metrics(built_map(), *samples(10_000, "cut"))
    assert found["events"]["uncovered_share"]["data"] == pytest.approx(1 / 3, abs=0.02)
    assert (found["verdict"], found["columns"]["y"]["verdict"]) == ("fail", "pass")
    assert any("of the data is left out" in note for note in found["notes"])
