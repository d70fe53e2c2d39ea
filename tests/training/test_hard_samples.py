"""Samples that strain a fit give a sound map, or an error that names the cause."""

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, errors, fit, pair, response, rms, sample, usual_controls

import pyqmap

LEARNERS = pytest.mark.parametrize("learner", [pyqmap.Trees(), PLAIN], ids=["shared", "plain"])


@LEARNERS
@pytest.mark.parametrize("column", ["y", "b"])
@pytest.mark.filterwarnings("ignore:8 rows have 'y' at exactly 1e.24")
def test_outliers_leave_the_rest_alone(learner, column):
    sim, data = pair(6_000)
    clean = errors(fit(sim, data, learner=learner))
    for table in sim, data:
        table[column][::500] += 1e4 * np.resize([1, -1, 1e20], 12)
    distances = errors(fit(sim, data, learner=learner))
    assert np.isfinite(distances).all()
    # The last ten events lie where these samples' own noise exceeds the limit, outliers or not.
    assert np.quantile(abs(distances), 0.9 if learner is PLAIN else 0.999) < 0.3
    assert np.quantile(abs(distances - clean), 0.9 if learner is PLAIN else 1) < 0.3


@LEARNERS
def test_a_constant_control_is_ignored(learner):
    sim, data = (table | {"c": np.full(6_000, 3.0)} for table in pair(6_000))
    qmap = fit(sim, data, learner=learner)
    assert qmap.ranges["c"] == (3, 3)
    assert (
        rms(errors(qmap, controls=lambda *a: usual_controls(*a) | {"c": np.full(a[1], 3.0)})) < 0.15
    )


@LEARNERS
@pytest.mark.parametrize("x", [(), "c"], ids=["none", "constant"])
def test_without_a_useful_control_the_marginals_are_matched(learner, x):
    def value(t, z, side):
        return side + (1 + side) * z

    def controls(rng, size, side):
        return {"c": np.zeros(size)}

    qmap = fit(*pair(10_000, value, controls), x=x, learner=learner)
    assert np.median(np.abs(errors(qmap, value, controls))) < 0.03


@LEARNERS
def test_a_constant_target_moves_to_the_datas_constant(learner):
    sim, data = pair(200, lambda t, z, side: np.full(len(z), 2.5 + 1.25 * side))
    qmap = fit(sim, data, y=pyqmap.Target("y", step=None), learner=learner)
    assert (qmap.map_events(sim, key=np.arange(200))["y"] == 3.75).all()


def test_a_target_that_is_constant_in_one_sample_is_refused():
    sim, data = pair(200)
    with pytest.raises(ValueError, match=r"'y' is constant \(8\) in sim alone"):
        fit(sim | {"y": np.full(200, 8.0)}, data)


def test_a_region_where_the_target_is_constant():
    def value(t, z, side):
        return np.where(t["a"] > 0.5, 8.0, response(t, z, side))

    distances = np.abs(errors(fit(*pair(6_000, value), x="a"), value))
    assert np.quantile(distances, 0.9) < 0.2
    assert np.quantile(distances, 0.2) < 0.01  # the region itself


@pytest.mark.parametrize("half_width", [0.35, 0.8])
def test_a_point_mass_inside_the_range_is_no_atom_and_upsets_nothing(half_width):
    def value(t, z, side):
        return 3 + (z - np.clip(z, -half_width, half_width)) * (1 + 0.3 * t["a"]) * (1 + 0.3 * side)

    qmap = fit(*pair(20_000, value))
    assert qmap.targets[0].atom is None
    assert np.quantile(np.abs(errors(qmap, value)), 0.9) < 0.15


def test_a_gap_between_two_peaks():
    def value(t, z, side):
        return 0.3 * z + 3 * (z > 0.5 * t["a"]) + 0.3 * side

    distances = np.abs(errors(fit(*pair(20_000, value)), value))
    assert np.median(distances) < 0.03
    assert rms(distances) < 0.15


def test_a_few_hundred_rows_still_improve_on_no_correction():
    assert rms(errors(fit(*pair(300)))) < 0.25  # of 0.5


@LEARNERS
@pytest.mark.parametrize("size", [10, 17, 60])
def test_a_handful_of_rows_gives_finite_results(learner, size):
    assert np.abs(errors(fit(*pair(size), learner=learner))).max() < 10


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match=r"data has 9 finite rows.*at least 10"):
        fit(sample(100, SIM), sample(9, DATA))


def test_controls_that_do_not_overlap_are_refused():
    sim, data = pair(100)
    with pytest.raises(ValueError, match=r"'a' runs from .* do not overlap; check its units"):
        fit(sim, data | {"a": data["a"] + 1000})


def test_an_earlier_target_need_not_overlap():
    def table(side, seed):
        first = sample(10_000, side, lambda t, z, s: response(t, z, s) + 100 * s, seed=seed)
        noise = np.random.default_rng(seed + 100).standard_normal(10_000)
        return first | {"noise": noise, "second": (1 - 2 * side) * first["z"] + 30 * side + noise}

    qmap, events = fit(table(SIM, 0), table(DATA, 1), y=["y", "second"]), table(SIM, 9)
    assert rms(qmap.map_events(events)["second"] - (30 - events["z"] + events["noise"])) < 0.2
