"""A right map passes, whatever the samples, and a wrong one fails."""

import numpy as np
import pytest
from closure_cases import ALPHAS, built_map, samples, stage

import pyqmap
from pyqmap._model import Model


def metrics(qmap, *tables, **options):
    return pyqmap.closure(qmap, *tables, **options).metrics


def assert_closes(found):
    assert found["verdict"] == "pass"
    assert found["columns"]["y"]["ks_after"] < 1.2 * found["columns"]["y"]["ks_noise"]
    assert found["classifier"]["auc_after"] == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("spectra", ["same", "shifted", "falling", "correlated", "cut"])
def test_right_map_passes_whatever_the_spectra(spectra):
    found = metrics(built_map(), *samples(30_000, spectra))
    assert_closes(found)
    assert found["columns"]["y"]["ks_before"] > 3 * found["columns"]["y"]["ks_noise"]
    assert found["classifier"]["auc_before"] > 0.57
    for control in found["controls"].values():
        assert control["ks_after"] < control["ks_noise"]


@pytest.mark.parametrize("n", [12, 100, 1000])
def test_right_map_passes_on_few_events(n):
    found = [metrics(built_map(), *samples(n, seed=seed)) for seed in range(8)]
    assert [m["verdict"] for m in found] == ["pass"] * 8
    assert any("samples are small" in note for note in found[0]["notes"])


def test_many_events_do_not_fail_a_negligible_fault():
    found = metrics(built_map(shift=0.425), *samples(600_000, "same"))
    assert found["columns"]["y"]["ks_after"] > 1.5 * found["columns"]["y"]["ks_noise"]
    assert found["verdict"] == "pass"


@pytest.mark.parametrize("fault", [{"shift": 0.55}, {"width": 1.5}, {"slope": 1.0}])
def test_wrong_map_fails(fault):
    found = metrics(built_map(**fault), *samples(30_000))
    assert found["verdict"] == found["columns"]["y"]["verdict"] == "fail"


def test_fault_that_cancels_overall_fails_in_a_slice():
    sim, data = samples(30_000, "same")
    data["y"] += np.where(data["z"] > 1.3, 0.4, 0) - np.where(data["z"] < -1.3, 0.4, 0)
    column = metrics(built_map(), sim, data)["columns"]["y"]
    assert column["ks_after"] < column["ks_noise"]
    assert column["verdict"] == "fail"
    assert column["worst_slice"]["where"].startswith(("z < -1.", "z ≥ 1."))


def test_fault_in_no_slice_is_left_to_the_classifier():
    sim, data = samples(30_000, "same")
    data["y"] += 0.4 * np.sign(data["x"] * data["z"])
    found = metrics(built_map(width=np.hypot(1.2, 0.4)), sim, data)
    assert found["columns"]["y"]["verdict"] == "pass"
    assert found["verdict"] == found["classifier"]["verdict"] == "fail"


def test_wrong_correlation_fails_the_later_target():
    rng = np.random.default_rng(1)
    sim, data = samples(20_000, "same")
    for table, other in zip((sim, data), samples(20_000, "same"), strict=True):
        table["y2"] = other["y"]
    for table in sim, data:  # the same values at each x, in another order only in simulation
        steps = np.rint(table["x"]).clip(-3, 3) if table is sim else np.array([])
        for step in np.unique(steps):
            table["y2"][steps == step] = rng.permutation(table["y2"][steps == step])
    qmap = pyqmap.QuantileMap(Model(("x", "z"), ALPHAS, (stage("y"), stage("y2"))))
    found = metrics(qmap, sim, data)
    assert [column["verdict"] for column in found["columns"].values()] == ["pass", "fail"]
    assert found["columns"]["y2"]["ks_after"] < found["columns"]["y2"]["ks_noise"]
    assert found["correlations"]["largest_difference_after"] > 0.3


def test_negative_weights_count_with_their_sign():
    sim, data = samples(60_000)
    background = {name: values[:12_000] + 2 * (name == "y") for name, values in data.items()}
    sideband = samples(12_000, seed=1)[1]
    sideband["y"] += 2
    data = {name: np.concatenate([t[name] for t in (data, background, sideband)]) for name in data}
    weights = np.repeat([1.0, 1.0, -1.0], [60_000, 12_000, 12_000])
    assert_closes(metrics(built_map(), sim, data, data_weight=weights))
    assert metrics(built_map(), sim, data, data_weight=abs(weights))["verdict"] == "fail"


def test_signs_that_depend_on_the_controls_are_reweighted():
    sim, data = samples(80_000)
    negative = np.random.default_rng(2).random(80_000) < np.where(sim["x"] * sim["z"] > 0, 0.3, 0)
    assert_closes(metrics(built_map(), sim | {"w": 1 - 2.0 * negative}, data, sim_weight="w"))


def test_inverse_map_passes_with_the_samples_swapped():
    sim, data = samples(10_000)
    found = metrics(built_map().inverse(), data, sim)
    assert found["verdict"] == "pass"
    assert any("inverse" in note for note in found["notes"])
    assert metrics(built_map().inverse(), sim, data)["verdict"] == "fail"


def test_data_beyond_the_simulation_is_left_out_and_counted():
    found = metrics(built_map(), *samples(10_000, "cut"))
    assert found["events"]["uncovered_share"]["data"] == pytest.approx(1 / 3, abs=0.02)
    assert any("of the data is left out" in note for note in found["notes"])
