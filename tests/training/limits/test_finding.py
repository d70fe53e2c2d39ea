"""A target keeps its sign, and results stop where the data does."""

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, fit
from scipy import stats

import pyqmap
from pyqmap._training import constants

QUICK = {"learner": PLAIN, "x": ()}
FAR = np.geomspace(1e-37, 1e37, 149)


def samples(draw, n=3000):
    """`draw(rng, a, side)` gives the target for each value of the control."""
    tables = []
    for side in SIM, DATA:
        rng = np.random.default_rng(side)
        a = rng.uniform(-1, 1, n)
        tables.append({"a": a, "y": draw(rng, a, side)})
    return tables


def results(qmap, values):
    """Those of every backend, in both types of float, and all over the control's range."""
    for dtype in np.float64, np.float32:
        events = {"a": np.resize([-1, 0, 1], len(values)), "y": np.asarray(values, dtype)}
        key = np.arange(len(values))
        first, *others = (
            qmap.map_events(events, key=key, backend=backend)["y"] for backend in pyqmap.backends()
        )
        assert all(np.array_equal(first, other) for other in others)
        yield first.astype(np.float64)


def ratio(rng, a, side):
    return 1.02 * rng.beta(9 - 5 * side + a, 1.5)


@pytest.mark.parametrize(
    "learner",
    [pyqmap.Trees(), PLAIN, pyqmap.SQR(hidden=(16,), steps=60, batch_size=128)],
    ids=["shared", "plain", "SQR"],
)
@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_a_ratio_stays_positive_and_below_its_end_in_both_directions(learner):
    sim, data = samples(ratio, 2000)
    qmap = fit(sim, data, learner=learner)
    for own in qmap, qmap.inverse():
        for moved in results(own, np.r_[FAR, sim["y"], data["y"]]):
            assert 0 < moved.min() < moved.max() <= 1.02


@pytest.mark.parametrize(
    ("of_data", "limit"),
    [
        (lambda rng, n: 100 * rng.beta(7, 1.3, n), 100),
        (lambda rng, n: 100 * rng.beta(6, 3, n), 100),
        (lambda rng, n: 73 * rng.beta(6, 2, n), 73),
        (lambda rng, n: 73 * rng.beta(6, 0.5, n), 73),
        (lambda rng, n: np.minimum(rng.normal(55, 10, n), 68.5), 68.5),
        (lambda rng, n: np.minimum(rng.normal(55, 10, n), 81.5), 81.5),
        (lambda rng, n: 73 * rng.beta(6, 2, n) * (rng.random(n) < 0.7), 73),
    ],
    ids=["percent", "fading percent", "fading", "piling up", "saturation", "rare one", "an atom"],
)
@pytest.mark.parametrize("digits", [None, 0], ids=["", "on a grid"])
def test_results_do_not_pass_a_limit_that_only_the_data_has(of_data, limit, digits):
    def draw(rng, a, side):
        values = of_data(rng, len(a)) if side == DATA else rng.normal(55, 12, len(a))
        return values if digits is None else np.floor(values)

    sim, data = samples(draw)
    qmap = fit(sim, data, **QUICK)
    for moved in results(qmap, np.r_[sim["y"], np.arange(80, 200), 1e30]):
        assert data["y"].max() - 1 <= moved.max() <= limit
        assert stats.ks_2samp(moved[:3000], data["y"].astype(np.float32)).statistic < 0.06


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n", [100, 3000])
@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_a_far_bound_keeps_the_sign_and_does_not_bend_the_tail(sign, n):
    sim, data = samples(lambda rng, a, side: sign * rng.normal(200 - 190 * side, 1, len(a)), n)
    qmap = fit(sim, data, x=())
    assert all((sign * moved > 0).all() for moved in results(qmap, sign * FAR))
    assert qmap.map_event(sign * 196.5) == pytest.approx(sign * 6.5, abs=0.8)
    assert qmap.inverse().map_event(sign * 6.5) == pytest.approx(sign * 196.5, abs=0.8)
    assert qmap.map_event(-sign * 999.0) == -sign * 999.0


def test_a_far_bound_brings_no_logarithm():
    sim, data = samples(lambda rng, a, side: rng.lognormal(0.2 * a, 0.15))
    assert fit(sim, data)._model.stages[0].sim.link == "identity"


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, a, side: rng.normal(70 + side, 6, len(a)),
        lambda rng, a, side: rng.lognormal(0.2 * side, 0.6, len(a)),
        lambda rng, a, side: rng.gamma(4 + side, 1, len(a)),
        lambda rng, a, side: 50 + 30 * a + rng.uniform(-2, 2 + side, len(a)),
    ],
    ids=["normal", "log-normal", "gamma", "a range that follows the control"],
)
def test_a_tail_is_no_limit(draw):
    sim, data = samples(draw)
    qmap = fit(sim, data)
    assert qmap.map_event(1.0, 1000.0) > 900
    assert qmap.map_event(-1.0, 1e-3) < data["y"].min() / 2


def test_a_subtracted_background_hides_neither_the_sign_nor_the_limit():
    sim, data = samples(ratio)
    rng = np.random.default_rng(2)
    data = {"y": np.r_[data["y"], rng.normal(0.7, 0.5, 2000)]}
    weights = np.r_[np.ones(4000), -np.ones(1000)]
    qmap = fit(sim, data, x=(), data_weight=weights)
    for moved in results(qmap, np.r_[FAR, sim["y"]]):
        assert 0 < moved.min() < moved.max() <= 1.02


def test_a_subtracted_background_brings_neither_an_atom_nor_a_bound():
    sim, data = samples(lambda rng, a, side: rng.normal(6 + side, 1, len(a)))
    background = np.maximum(np.random.default_rng(2).normal(3, 3, 2000), 0)
    weights = np.r_[np.ones(4000), -np.ones(1000)]
    qmap = fit(sim, {"y": np.r_[data["y"], background]}, x=(), data_weight=weights)
    assert (qmap.targets[0].bounds, qmap.targets[0].atoms) == ((0, None), ())


def test_the_limit_of_a_large_sample_is_that_of_all_its_rows(monkeypatch):
    monkeypatch.setattr(constants, "MEMORY_ROWS", 3000)
    monkeypatch.setattr(constants, "PILOT_ROWS", 2000)
    sim, data = samples(lambda rng, a, side: 7 * rng.beta(5 + side, 2, len(a)), 20_000)
    assert fit(sim, data, x=()).map_event(50.0) == pytest.approx(data["y"].max(), abs=1e-6)
