"""Fits of periodic targets, against the rotation that made the data."""

import functools
import pickle

import numpy as np
import pytest

import pyqmap
from pyqmap import Target


def short(degrees):
    return (degrees + 180) % 360 - 180


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def winds(side, sharpness=4, turn=20, winding=0, size=3000):
    rng = np.random.default_rng([side, size])
    x, spread = rng.uniform(0, 1, size), np.degrees(rng.vonmises(0, sharpness, size))
    return {"x": x, "y": (350 + turn * side + winding * x + spread) % 360}


def fit(sim, data, y="y", **options):
    return pyqmap.fit(sim, data, x="x", y=y, threads=1, **options)


@functools.cache
def north():
    return fit(winds(0), winds(1))


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({"sharpness": 1}, 6),
        ({"sharpness": 0, "turn": 0}, 4),
        ({"turn": 170}, 3),
        ({"sharpness": 8, "winding": 720}, 3),
    ],
    ids=str,
)
def test_a_direction_turns_the_short_way(settings, tolerance):
    sim = winds(0, **settings)
    qmap = fit(sim, winds(1, **settings))
    moved = qmap.map_events(sim)["y"]
    assert qmap.targets[0].period == 360
    assert rms(short(moved - sim["y"] - settings.get("turn", 20))) < tolerance
    assert moved.min() >= 0
    assert moved.max() < 360
    circle = {"x": np.full(3601, 0.5), "y": np.linspace(0, 360, 3601)}
    assert np.abs(short(np.diff(qmap.map_events(circle)["y"]))).max() < 1


@pytest.mark.parametrize(
    "learner", [pyqmap.Trees(shared=False, num_iterations=20), pyqmap.SQR(hidden=(16,), steps=200)]
)
def test_every_learner_turns_it_as_well_as_it_shifts_a_line(learner):
    errors = []
    for cut in np.positive, short:
        sim, data = ({"x": own["x"], "y": cut(own["y"])} for own in (winds(0), winds(1)))
        target = Target("y", period=None if cut is short else "auto")
        moved = fit(sim, data, target, learner=learner).map_events(sim)["y"]
        errors.append(rms(short(moved - sim["y"] - 20)))
    assert errors[0] < 1.2 * errors[1] + 1


def test_ripples_on_a_uniform_distribution_are_not_turned_onto_each_other():
    sim = winds(0, sharpness=0.15)
    moved = fit(sim, winds(1, sharpness=0.15, turn=180)).map_events(sim)["y"]
    assert rms(short(moved - sim["y"])) < 25


def test_each_sample_keeps_its_own_convention():
    sim, data = winds(0, sharpness=1), winds(1, sharpness=1)
    sim["y"], data["y"] = np.radians([sim["y"], short(data["y"])]).astype(np.float32)
    qmap = fit(sim, data)
    moved = qmap.map_events(sim)
    back = qmap.inverse().map_events(sim | moved)["y"]
    assert moved["y"].dtype == np.float32
    assert np.abs(moved["y"].astype(float)).max() <= np.pi
    assert np.mean(np.abs(back - sim["y"]) < 1e-4) > 0.999


def test_a_compass_with_both_norths_and_missing_values():
    def sample(side):
        own = winds(side, sharpness=2, size=5000)
        is_missing = np.random.default_rng(side + 2).random(5000) < 0.1 + 0.1 * side
        return own | {"y": np.where(is_missing, -999, own["y"].round(-1)).astype(np.int16)}

    sim, data = sample(0), sample(1)
    qmap = fit(sim, data)
    assert qmap.targets == (
        Target("y", bounds=None, atoms=[-999], step=10, period=360, relative_to=None),
    )
    moved, goal = qmap.map_events(sim)["y"], np.where(data["y"] == 360, 0, data["y"])
    assert moved.dtype == np.int16
    assert (fit(sim, data, y=qmap.targets).map_events(sim)["y"] == moved).all()
    assert set(moved) == set(goal)
    assert np.abs([np.mean(moved <= v) - np.mean(goal <= v) for v in set(goal)]).max() < 0.02
    assert qmap.map_event(0.5, 0) == qmap.map_event(0.5, 360)


@pytest.mark.parametrize("relative_to", ["auto", "x"])
def test_a_reconstructed_angle_follows_the_true_one(relative_to):
    def sample(side):
        rng = np.random.default_rng(side)
        x = rng.uniform(-180, 180, 3000)
        return {"x": x, "y": short(x + rng.normal(0.5 * side, 0.5 + 0.25 * side, 3000))}

    sim = sample(0)
    moved = fit(sim, sample(1), Target("y", relative_to=relative_to)).map_events(sim)["y"]
    assert rms(short(moved - sim["x"]) - 0.5 - 1.5 * short(sim["y"] - sim["x"])) < 0.08


def test_a_later_target_has_no_seam_in_an_earlier_angle():
    def sample(side):
        own, rng = winds(side, sharpness=0.5), np.random.default_rng(side + 2)
        return own | {"z": rng.normal((3 + side) * np.sin(np.radians(own["y"])))}

    qmap = fit(sample(0), sample(1), ["y", "z"])
    circle = {"x": np.full(3601, 0.5), "y": np.linspace(0, 360, 3601), "z": np.zeros(3601)}
    for side in "sim", "data":
        medians = qmap.quantiles(circle, side)["z"][:, 10]
        assert abs(medians[-2] - medians[0]) < 0.1


def test_a_spectrum_that_spans_360_by_chance_is_no_angle():
    energy = np.random.default_rng(0).gamma(2, 60, (2, 4000)).clip(0, 360)
    assert pyqmap.fit({"y": energy[0]}, {"y": energy[1]}, y="y").targets[0].period is None


def test_replicas_turn_it_too():
    sim = winds(0)
    for replica in pyqmap.bootstrap(sim, winds(1), replicas=2, x="x", y="y", threads=1):
        assert rms(short(replica.map_events(sim)["y"] - sim["y"] - 20)) < 4


def test_a_large_sample_is_turned_in_passes(small_limits):
    sim = winds(0, size=25_000)
    moved = fit(sim, winds(1, size=25_000)).map_events(sim)["y"]
    assert rms(short(moved - sim["y"] - 20)) < 1.5


def test_closure_compares_on_the_circle():
    sim, data = winds(0, size=2000), winds(1, size=2000)
    for turned in 0, -360:
        found = pyqmap.closure(north(), sim | {"y": sim["y"] + turned}, data).metrics
        assert found["verdict"] == "pass"
        assert found["columns"]["y"]["median_shift"] == pytest.approx(20, abs=3)
        assert found["columns"]["y"]["median_absolute_shift"] == pytest.approx(20, abs=3)
        assert -90 < found["columns"]["y"]["tails"]["low"][0]["cut"] < -20


def test_settings_that_contradict_a_period_are_refused():
    sim = winds(0)
    with pytest.raises(ValueError, match=r"its bounds \(0.0, 180.0\) are closer"):
        fit(sim, sim, Target("y", period=360, bounds=(0, 180)))
    sevens = sim | {"y": 7 * (sim["y"] // 7)}
    with pytest.raises(ValueError, match="7, does not divide its period"):
        fit(sevens, sevens, Target("y", period=360, step=7))
    with pytest.raises(ValueError, match="only maps have periodic and relative targets"):
        pyqmap.fit_quantiles(sim, x="x", y=Target("y", period=360))


def test_a_target_that_an_earlier_release_pickled_has_the_defaults():
    old = Target("y", step=1)
    del vars(old)["period"], vars(old)["relative_to"]
    assert pickle.loads(pickle.dumps(old)) == Target("y", step=1)


@pytest.mark.parametrize(("constant", "eras"), [("MC", ["A", "B", "C"]), (1, [100, 200, 300])])
def test_one_simulation_is_turned_to_each_era(constant, eras):
    era, turns = np.arange(3000) % 3, np.array([40, -100, 170])
    sim = {"x": [constant] * 3000, "y": winds(0)["y"]}
    data = {"x": np.array(eras)[era], "y": (winds(1, turn=0)["y"] + turns[era]) % 360}
    moved = fit(sim, data).map_events(sim | {"x": data["x"]})["y"]
    assert rms(short(moved - sim["y"] - turns[era])) < 4


def test_a_cut_on_an_angle_is_named():
    sim, data = ({"y": y[y < 40]} for y in (short(winds(k, size=6000)["y"]) for k in (0, 1)))
    with pytest.warns(UserWarning, match="'y' stop abruptly at 40,"):
        pyqmap.fit(sim, data, y=Target("y", period=360))


@pytest.mark.parametrize("wrapped_side", [0, 1])
def test_one_sample_can_show_the_period_of_another_that_counts_from_elsewhere(wrapped_side):
    tables = [winds(side) for side in (0, 1)]
    tables[wrapped_side]["y"] = short(tables[wrapped_side]["y"])
    moved = fit(*tables).map_events(tables[0])["y"]
    assert rms(short(moved - tables[0]["y"] - 20)) < 3
