"""Fits with an angle among the controls."""

import math

import lightgbm
import numpy as np
import pytest
from fit_samples import PLAIN, errors, fit, pair, rms

import pyqmap
from pyqmap._model import Circle, Model, Side, Stage, Sum, Term, plain_controls
from pyqmap._training.boosters.columns import TreeColumns
from pyqmap._training.rows.sample import StageRows
from pyqmap._training.tails.stretch import fit_stretch

PI, TAU = math.pi, math.tau


def angle(rng, size, side):
    return {"a": rng.uniform(-PI, PI, size), "b": rng.uniform(-2, 2, size)}


def wave(t, z, side):
    return 3 * np.sin(t["a"]) + side * (1 + t["b"] / 2) * np.sin(t["a"] + 0.3) + (1 + side / 4) * z


def mapped(qmap, a, backend="auto"):
    rng = np.random.default_rng(0)
    events = {"a": a + np.zeros(200), "b": rng.uniform(-2, 2, 200), "y": rng.normal(0, 2, 200)}
    return qmap.map_events(events, backend=backend)["y"]


def jump(qmap, at=PI):
    return rms(mapped(qmap, at - 1e-6) - mapped(qmap, at + 1e-6))


@pytest.fixture(scope="module")
def qmap():
    return fit(*pair(5000, wave, angle))


def test_an_azimuth_is_found_and_has_no_seam(qmap):
    assert [control.period for control in qmap.controls] == [TAU, None]
    assert jump(qmap) < 1e-4
    assert rms(errors(qmap, wave, angle)) < 0.08


@pytest.mark.parametrize("backend", pyqmap.backends())
def test_a_value_is_the_same_as_itself_plus_a_period(qmap, backend):
    rng = np.random.default_rng(1)
    a, turns = rng.uniform(-PI, PI, 200), rng.integers(-50, 50, 200)
    assert mapped(qmap, a + TAU * turns, backend) == pytest.approx(mapped(qmap, a), abs=1e-9)


def test_a_period_can_be_turned_off_and_passed_on(qmap):
    sim, data = pair(2000, wave, angle)
    assert fit(sim, data, x=pyqmap.Control("a", period=None)).controls[0].period is None
    assert fit(sim, data, x=qmap.controls).controls == qmap.controls


def test_the_samples_may_count_from_different_seams():
    sim, data = pair(5000, wave, angle)
    qmap = fit(sim | {"a": sim["a"] % TAU}, data)
    assert qmap.ranges["a"] == pytest.approx((-PI, PI), abs=0.01)
    assert rms(errors(qmap, wave, angle)) < 0.08


def test_sqr_has_no_seam():
    pytest.importorskip("torch")
    qmap = fit(*pair(3000, wave, angle), learner=pyqmap.SQR(steps=150, hidden=(16, 16)))
    assert jump(qmap) < 1e-4
    assert rms(errors(qmap, wave, angle)) < 0.3


def test_plain_trees_jump_no_more_at_the_seam_than_elsewhere():
    qmap = fit(*pair(3000, wave, angle), learner=PLAIN)
    assert jump(qmap) <= max(rms(mapped(qmap, a) - mapped(qmap, a + 0.03)) for a in np.r_[-1:1:20j])


@pytest.mark.parametrize(
    ("low", "high"), [(1.0, 1.5), (2.8, 3.6)], ids=["inside", "across the seam"]
)
def test_a_dead_sector_leaves_no_seam(low, high):
    def dead(t, z, side):
        return np.sin(t["a"]) + side * ((t["a"] - low) % TAU < high - low) + z

    qmap = fit(*pair(15_000, dead, angle))
    assert jump(qmap) < 1e-4
    assert rms(errors(qmap, dead, angle)) < 0.06


def test_a_jump_that_the_rows_prove_at_the_seam_is_kept():
    def slope(t, z, side):
        return (1 + side / 5) * t["a"] + z

    assert rms(errors(fit(*pair(8000, slope, angle)), slope, angle)) < 0.05


def test_the_length_of_a_tail_runs_on_across_the_seam():
    rng, n = np.random.default_rng(0), 5000
    tails = []
    for a in rng.uniform(-PI, PI, (2, n)):
        excess, ids = rng.exponential(np.exp(0.5 * np.sin(a + 1))), np.zeros(n, np.uint64)
        tails.append(
            StageRows(a[:, None], excess, np.ones(n), ids, ids, circles={0: Circle(-PI, TAU)})
        )
    a = np.linspace(-PI, PI, 50)
    logs = np.log(fit_stretch(tails, [1, 1])(0, a[:, None]))
    assert logs[0] == pytest.approx(logs[-1], abs=1e-9)
    assert np.std(logs - 0.5 * np.sin(a + 1)) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_trees_on_arcs_give_the_predictions_of_lightgbm(seed):
    rng = np.random.default_rng(seed)
    features = rng.uniform(-PI, PI, (2000, 3))
    thresholds = [np.sort(rng.uniform(-PI, PI, count)) for count in rng.integers(2, 60, 3)]
    columns = TreeColumns(thresholds, periodic=[0, 2])
    codes, labels = columns.codes(features).T.astype(float), np.sin(features.sum(axis=1))
    params = {"verbosity": -1, "num_threads": 1, "num_leaves": 12}
    booster = lightgbm.train(params, lightgbm.Dataset(codes, labels), 10)
    side, target = (
        Side((Sum(0.0, (Term(0),)),)),
        pyqmap.Target("y", bounds=None, atoms=None, step=None),
    )
    stage = Stage(target, (columns.forest(booster),), side, side)
    qmap = pyqmap.QuantileMap(Model(plain_controls(*"abc"), (0.5,), (stage,)))
    found = qmap.quantiles(dict(zip("abc", features.T, strict=True)), "sim")["y"][:, 0]
    assert found == pytest.approx(booster.predict(codes), abs=1e-6)


def test_the_canadian_map_runs_on_across_new_year(real_data):
    parquet = pytest.importorskip("pyarrow.parquet")
    folder = real_data / "canada_canesm2_ahccd"
    paths = (folder / f"{side}.parquet" for side in ("sim", "data"))
    sim, data = (parquet.read_table(path, filters=[("station", "==", 0)]) for path in paths)
    qmap = fit(sim, data, x=pyqmap.Control("day_of_year", period=365), y="tasmax")
    days = np.arange(355, 377)
    events = {"day_of_year": (days - 1) % 365 + 1, "tasmax": np.full(len(days), 5.0)}
    steps = np.abs(np.diff(qmap.map_events(events)["tasmax"]))
    assert steps[days[1:] == 366] <= np.median(steps) + 0.2


def test_the_constant_of_a_simulation_does_not_hide_a_period():
    rng = np.random.default_rng(0)
    sim = {"phi": np.full(2000, -1), "y": rng.normal(size=2000)}
    data = {"phi": rng.uniform(0, 360, 2000), "y": rng.normal(size=2000)}
    assert pyqmap.fit(sim, data, x="phi", y="y").controls[0].period == 360


def test_a_sentinel_that_a_period_would_turn_into_an_angle_is_named():
    rng = np.random.default_rng(0)
    table = {"wind": np.append(rng.integers(0, 360, 900), [-999] * 100), "y": rng.normal(size=1000)}
    with pytest.warns(UserWarning, match="'wind' holds -999, .* the same as 81"):
        pyqmap.fit(table, table, x=pyqmap.Control("wind", period=360), y="y")
