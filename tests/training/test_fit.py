"""The arguments of `fit` and `Trees`, and how a fit runs."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor

import lightgbm
import numpy as np
import pytest
from fit_samples import PLAIN, errors, fit, pair, rms, rows, usual_controls
from fit_steps import sample_of

import pyqmap
from pyqmap._training.boosters.names import MAIN_NAMES
from pyqmap._training.rows.source import Source
from pyqmap._training.running.run import Run

LEARNERS = pytest.mark.parametrize("learner", [pyqmap.Trees(), PLAIN], ids=["shared", "plain"])


def slanted_edge(t, z, side):
    return z + (4 + side) * (t["a"] + 2 * t["b"] + t["c"] > 2)


def three_controls(rng, size, side):
    return usual_controls(rng, size, side) | {"c": rng.normal(size=size)}


@pytest.fixture(scope="module")
def chain():
    """A continuous target, one with an atom and one with a step."""
    tables, rng = pair(1_500, slanted_edge, three_controls), np.random.default_rng(5)
    for table in tables:
        table["iso"] = np.maximum(0.2 * table["y"] + rng.normal(size=1_500), 0)
        table["n"] = rng.poisson(2 + table["iso"])
    return tables


def results(qmap, table):
    return np.array(list(qmap.map_events(table).values()))


@LEARNERS
def test_the_same_seed_fits_the_same_map_however_it_runs(chain, learner):
    def run(y=("y", "iso", "n"), **options):
        return results(
            fit(*chain, y=y, learner=learner, alphas=[0.1, 0.5, 0.9], **options), chain[0]
        )

    expected = run(seed=3)
    if learner is PLAIN:
        assert np.array_equal(run(seed=3, threads=7), expected)
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            assert np.array_equal(run(seed=3, executor=pool, threads=7), expected)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(run("y", seed=3, executor=pool, threads=2), expected[:1])
    assert not np.array_equal(run("n", x="a", seed=4), run("n", x="a", seed=3))


def test_an_error_in_a_task_reaches_the_caller():
    sim, data = pair(100)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="constant"):
        fit(sim | {"y": np.full(100, 8.0)}, data, executor=pool)


def test_rows_with_a_non_finite_value_are_dropped_with_one_warning():
    sim, data = pair(1_000)
    weights = np.ones(1_000)
    sim["a"][:3], sim["y"][2:4], data["b"][0], weights[1] = np.nan, np.inf, -np.inf, np.nan
    with pytest.warns(UserWarning, match="non-finite") as caught:
        qmap = fit(sim, data, data_weight=weights)
    assert [str(warning.message) for warning in caught] == [
        "dropped for a non-finite value: 4 of 1000 rows of sim (3 in 'a', 2 in 'y') "
        "and 2 of 1000 rows of data (1 in 'b', 1 in the weight)"
    ]
    clean = fit(rows(sim, slice(4, None)), rows(data, slice(2, None)))
    assert np.array_equal(errors(qmap), errors(clean))


def test_inputs_are_left_alone_and_any_layout_gives_the_same_map():
    sim, data = pair(500)
    odd = {name: np.repeat(column, 2).astype(">f8")[::2] for name, column in sim.items()}
    for column in *odd.values(), *data.values():
        column.setflags(write=False)
    assert np.array_equal(errors(fit(odd, data)), errors(fit(sim, data)))


def test_the_map_describes_itself():
    sim, data = pair(500)
    qmap = fit(sim, rows(data, slice(400)), seed=7, learner=pyqmap.Trees(n_estimators=np.int64(9)))
    assert qmap.inputs == ("a", "b", "y")
    both = sim["a"], data["a"][:400]
    assert qmap.ranges["a"] == (max(map(min, both)), min(map(max, both)))
    provenance = json.loads(json.dumps(qmap._model.provenance))
    assert (provenance["pyqmap"], provenance["numpy"]) == (pyqmap.__version__, np.__version__)
    assert (provenance["seed"], provenance["rows"]) == (7, {"sim": 500, "data": 400})
    assert provenance["learner"] == {
        "name": "Trees",
        "parameters": {"shared": True, "num_iterations": 9},
        "lightgbm": lightgbm.__version__,
    }


@pytest.mark.parametrize("alphas", [[0.5], [0.2, 0.8], np.linspace(0.001, 0.999, 150)])
def test_any_levels_can_be_fitted(alphas):
    qmap = fit(*pair(5_000), alphas=alphas)
    assert np.array_equal(qmap.alphas, alphas)
    assert rms(errors(qmap)) < 0.15


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": []}, ValueError, "y is empty"),
        ({"y": {"y", "z"}}, TypeError, "list of them in order"),
        ({"y": "nope"}, ValueError, "'nope'"),
        ({"y": "a"}, ValueError, "'a' more than once"),
        ({"alphas": [0.1, 1.5]}, ValueError, r"alphas\[1\] is 1.5; use levels between 0 and 1"),
        ({"alphas": [0.5, 0.1]}, ValueError, "increasing order"),
        ({"alphas": []}, ValueError, "alphas has shape"),
        ({"learner": "trees"}, TypeError, r"such as pyqmap.Trees\(\)"),
        ({"learner": pyqmap.Trees}, TypeError, r"such as pyqmap.Trees\(\)"),
        ({"seed": 0.5}, TypeError, "seed is 0.5"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"executor": 4}, TypeError, "concurrent.futures.Executor"),
        ({"sim_weight": np.ones(3)}, ValueError, "sim_weight"),
        ({"data_weight": "nope"}, ValueError, "'nope'"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        fit(*pair(50), **options)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"num_leafs": 3}, ValueError, "did you mean num_lea"),
        ({"objective": "l2"}, ValueError, "set the levels with alphas="),
        ({"linear_tree": True}, ValueError, "constant leaves"),
        ({"n_jobs": 4}, ValueError, "use threads="),
        ({"boosting": "dart"}, ValueError, "add shared=False"),
        ({"n_estimators": 5, "num_iterations": 5}, ValueError, "give only one"),
        ({"learning_rate": 0}, ValueError, "above 0"),
        ({"num_leaves": 1}, ValueError, "num_leaves=1: use a whole number from 2 to 131072"),
        ({"max_leaves": 131_073}, ValueError, "max_leaves=131073: use a whole number from 2"),
        ({"shared": "no"}, TypeError, "True or False"),
    ],
)
def test_trees_refuses_what_cannot_work(params, error, message):
    with pytest.raises(error, match=message):
        pyqmap.Trees(**params)


@pytest.mark.parametrize("shared", [True, False])
def test_lightgbms_own_refusal_names_the_learner(shared):
    with pytest.raises(ValueError, match=r"LightGBM refused Trees\(.*feature_fraction=2\)"):
        fit(*pair(100), learner=pyqmap.Trees(shared=shared, feature_fraction=2))


def test_the_names_of_parameters_are_lightgbms_own():
    if not (aliases := getattr(lightgbm.basic, "_ConfigAliases", None)):
        pytest.skip("this LightGBM does not list its parameters")
    theirs = aliases._get_all_param_aliases()
    assert {alias: name for name in theirs for alias in theirs[name]}.items() <= MAIN_NAMES.items()


def test_parameters_reach_the_shared_fits_trees(monkeypatch):
    monkeypatch.setattr("pyqmap._training.constants.NETWORK_PRICE", np.inf)
    monkeypatch.setattr("pyqmap._training.constants.NETWORK_HINT", np.inf)

    def cube(rng, size, side):
        return {name: rng.uniform(-1, 1, size) for name in "abc"}

    def triple(t, z, side):  # which no effect can fit
        return z + 4 * side * t["a"] * t["b"] * t["c"]

    def error(**params):
        qmap = fit(*pair(20_000, triple, cube), learner=pyqmap.Trees(**params))
        return rms(errors(qmap, triple, cube))

    assert error() < 0.5 * error(n_estimators=1, learning_rate=0.01)


def test_the_plain_recipe_is_lightgbms_own():
    sim, data = pair(3_000)
    sim["a"] = np.round(sim["a"], 1)  # so that both bin it alike
    params = {"num_leaves": 4, "min_data_in_bin": 1}
    learner = pyqmap.Trees(shared=False, num_leaves=4, num_iterations=20)
    ours = fit(sim, data, x="a", alphas=[0.3], learner=learner).quantiles(sim, "sim")["y"][:, 0]
    params |= {"objective": "quantile", "alpha": 0.3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(params, lightgbm.Dataset(sim["a"][:, None], sim["y"]), 20)
    np.testing.assert_allclose(ours, booster.predict(sim["a"][:, None]), atol=1e-4)


@pytest.mark.parametrize("progress", [True, False, None])
def test_a_bar_shows_when_asked_for_and_nothing_else_is_printed(capfd, progress):
    fit(*pair(200), progress=progress)
    out, err = capfd.readouterr()
    assert not out
    assert ("Fitting: 100%" in err) if progress else not err


def test_a_bar_shows_on_a_terminal(capfd, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    fit(*pair(200))
    assert "Fitting: 100%" in capfd.readouterr().err


@LEARNERS
def test_a_learner_reports_often_and_stops_when_told(learner):
    fractions = []

    def report(fraction):
        fractions.append(fraction)
        if len(fractions) == 100:
            raise CancelledError

    samples = [Source(sample_of(np.c_[t["a"], t["b"]], t["y"])) for t in pair(500)]
    with pytest.raises(CancelledError):
        learner._quantiles(samples, np.array([0.1, 0.5, 0.9]), Run(0, 1, report))
    assert fractions == sorted(fractions)
    assert len(fractions) == 100


def test_no_thread_outlives_a_fit(chain):
    before = set(threading.enumerate())
    fit(*chain, y=["y", "n"], x="a", threads=4, progress=False)
    assert set(threading.enumerate()) <= before


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_fit_that_would_take_hours():
    script = """
import numpy as np, pyqmap
table = {"x": np.random.rand(20_000), "y": np.random.rand(20_000)}
learner = pyqmap.Trees(shared=False, n_estimators=10**7, learning_rate=1e-4)
pyqmap.fit(table, table, x="x", y="y", learner=learner, progress=True, threads=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            process.stderr.read(8)  # the bar has appeared
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
