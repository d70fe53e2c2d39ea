"""How a fit runs: threads, executors, the progress bar and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from fit_samples import LEARNERS, PLAIN, fit, pair, usual_controls
from fit_steps import sample_of

from pyqmap._training.rows.source import RowSource
from pyqmap._training.running.run import Run

pytestmark = pytest.mark.slow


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

    samples = [RowSource(sample_of(np.c_[t["a"], t["b"]], t["y"])) for t in pair(500)]
    with pytest.raises(CancelledError):
        learner._quantiles(samples, np.array([0.1, 0.5, 0.9]), Run(0, report))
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
