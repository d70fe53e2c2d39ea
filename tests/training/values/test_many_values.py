"""Fits with a term for each value. Plain means of `n` rows a side would be off by `√(2 / n)`."""

from functools import partial

import numpy as np
import pytest
from value_cases import error_of, modules, rms, samples

import pyqmap
from pyqmap._storage import checksum

LEVELS, SHIFTS = np.random.default_rng(9).normal(0, [[2], [0.5]], (2, 200))
scattered = partial(modules, LEVELS, SHIFTS)
LEARNERS = {
    "default": pyqmap.Trees,
    "plain": partial(pyqmap.Trees, shared=False, n_estimators=3),
    "SQR": lambda: pytest.importorskip("torch") and pyqmap.SQR(steps=60),
}


def fitted(draw, size=10_000, x="module", y="y", **options):
    return pyqmap.fit(*samples(draw, size), x=x, y=y, **options)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_corrects_each_label_of_a_positive_target(learner):
    def draw(*arguments, **options):
        own = scattered(*arguments, **options)
        return own | {"module": own["module"].astype(str), "y": np.exp(0.3 * own["y"])}

    qmap = fitted(draw, x=["module", "eta"], learner=LEARNERS[learner]())
    events, truth = (draw(side, 20_000, seed=2) for side in (0, 1))
    assert rms(np.log(qmap.map_events(events)["y"] / truth["y"]) / 0.3) < 0.22


def test_thousands_of_sparse_numbers_on_every_backend():
    rng = np.random.default_rng(0)
    numbers, shifts = 300_000 + np.cumsum(rng.integers(1, 4, 2500)), rng.normal(0.3, 2, 2500)

    def draw(*arguments, **options):
        own = modules(0, shifts, *arguments, **options)
        return own | {"module": numbers[own["module"]].astype(np.float32)}

    qmap = fitted(draw, 20_000)
    assert error_of(qmap, draw) < 0.44  # plain means would give 0.54, and the data's alone 0.38
    every = np.arange(numbers[0] - 5, numbers[-1] + 5)
    events = {"module": every, "y": np.zeros(len(every))}
    first, *others = (qmap.map_events(events, backend=own)["y"] for own in pyqmap.backends())
    np.testing.assert_array_equal(others, [first] * len(others))
    assert first[~np.isin(every, numbers)] == pytest.approx(0.3, abs=0.15)  # the pooled correction


def test_three_dead_modules_are_corrected_in_full_and_spoil_no_other():
    shifts = np.where(np.isin(np.arange(1000), [17, 500, 501]), -20.0, 0.0)
    qmap = fitted(partial(modules, 0, shifts), 15_000)
    moved = qmap.map_events({"module": np.arange(1000), "y": np.zeros(1000)})["y"]
    assert moved[shifts < 0] == pytest.approx(-20, abs=1)
    assert rms(moved[shifts == 0]) < 0.08  # plain means would give 0.37


def test_a_smooth_dependence_is_fitted_as_on_a_line(monkeypatch):
    draw = partial(modules, np.linspace(0, 3, 60), np.linspace(0, 1, 60) ** 2)
    qmap = fitted(draw)
    monkeypatch.setattr("pyqmap._training.constants.FEW_VALUES", 10**9)
    assert checksum(fitted(draw)._model) == checksum(qmap._model)


def test_a_drift_and_a_scatter_are_both_found():
    """The drift alone would leave 0.2, and means that know nothing of it 0.2 too."""
    shifts = 2 * np.sin(np.arange(500) / 80) + np.random.default_rng(0).normal(0, 0.2, 500)
    draw = partial(modules, 0, shifts)
    assert error_of(fitted(draw, 12_500), draw) < 0.165


def test_each_value_has_its_own_width():
    draw = partial(scattered, widths=np.exp(np.random.default_rng(0).normal(0, 0.4, 200)))
    assert error_of(fitted(draw, 20_000), draw) < 0.21  # one width for all would give 0.45


def test_two_controls_with_signed_weights_in_a_chain():
    """Within a module `z` rises with `y`, and from one module to another it falls."""
    of_runs = np.random.default_rng(0).normal(0, 0.5, 50)

    def draw(side, size, seed):
        own, rng = scattered(side, size, seed), np.random.default_rng([seed, 1])
        run, level = rng.integers(0, 50, size), LEVELS[own["module"]]
        z = own["y"] - 2 * level + side * of_runs[run] + rng.normal(size=size)
        return own | {"run": run, "z": z, "w": rng.choice([-0.5, 1, 2], size, p=[0.1, 0.6, 0.3])}

    qmap = fitted(draw, 20_000, ["module", "run"], ["y", "z"], sim_weight="w", data_weight="w")
    assert error_of(qmap, draw) < 0.19
    assert error_of(qmap, draw, "z") < 0.25


@pytest.mark.parametrize("learner", ["default", "plain"])
def test_each_value_has_its_own_share_on_an_atom(learner):
    shares = np.append(1, np.random.default_rng(0).uniform(0.1, 0.7, 49))  # the first one is dead

    def draw(side, size, seed):
        own = modules(0, np.zeros(50), side, size, seed)
        is_zero = (own["eta"] + 2) / 4 < (shares[own["module"]] if side else 0.4)
        return own | {"y": np.where(is_zero, 0, np.exp(own["y"]))}

    events, qmap = draw(0, 50_000, 2), fitted(draw, learner=LEARNERS[learner]())
    on_atom = qmap.map_events(events, key=np.arange(50_000))["y"] == 0
    found = np.bincount(events["module"], on_atom) / np.bincount(events["module"])
    assert rms(found - shares) < 0.05  # one share for all would give 0.2
    assert found[0] > 0.98


@pytest.mark.usefixtures("small_limits")
def test_all_rows_of_a_large_sample_count_for_each_value():
    """The pilots have 20 rows of each module, and the samples have 200."""
    [replica] = pyqmap.bootstrap(*samples(scattered, 40_000), x="module", y="y", replicas=1)
    assert error_of(fitted(scattered, 40_000), scattered) < 0.115
    assert error_of(replica, scattered) < 0.115 * np.sqrt(2)


def test_intervals_cover_new_events_of_values_with_few_rows():
    draw = partial(modules, np.random.default_rng(0).normal(0, 2, 2000), np.zeros(2000), 0)
    events = draw(20_000, seed=1)
    low, high = pyqmap.fit_quantiles(draw(8000), x="module", y="y").interval(events, 0.8)
    assert np.mean((low < events["y"]) & (events["y"] < high)) == pytest.approx(0.8, abs=0.02)


def test_a_few_labels_keep_their_interactions_however_they_sort():
    slopes = np.array([0.4, -0.3, 0.0, 0.5, -0.5, 0.2])

    def draw(labels, side, size, seed):
        own = modules(LEVELS[:6], SHIFTS[:6], side, size, seed)
        y = own["y"] + side * slopes[own["module"]] * own["eta"]
        return own | {"module": np.array(list(labels))[own["module"]], "y": y}

    for labels in "abcdef", "dafbec":
        own = partial(draw, labels)
        assert error_of(fitted(own, x=["module", "eta"]), own) < 0.075
