"""Fits of targets that an input bounds, or that are relative to one."""

import numpy as np
import pytest

import pyqmap
from pyqmap import Target

pytestmark = pytest.mark.slow


def isolation(side, size=3000):
    rng = np.random.default_rng([side, size])
    x = rng.gamma(8, 3, size)
    part = rng.exponential(1 + 0.4 * side, size) * (rng.random(size) < 0.6)
    rest = rng.exponential(0.02 * x * (1 - 0.3 * side)) * (rng.random(size) < 0.8 - 0.1 * side)
    return {"x": x, "part": part, "total": part + rest}


def in_mixed_types(side):
    own = isolation(side)
    return own | {"total": own["total"].astype(np.float32)}


def with_mantissas(side):
    own = isolation(side)
    for name in "part", "total":
        fractions, exponents = np.frexp(own[name])
        own[name] = np.ldexp(np.rint(fractions * 32) / 32, exponents).astype(np.float32)
    return own


def with_sentinels(side):
    own, rng = isolation(side), np.random.default_rng(side + 2)
    return own | {k: np.where(rng.random(3000) < 0.1, -999, own[k]) for k in ("part", "total")}


def counts(side):
    rng = np.random.default_rng(side)
    x = rng.uniform(0.5, 1.5, 3000)
    total = rng.poisson(x * (3 + side))
    return {"x": x, "part": rng.binomial(total, 0.8 - 0.1 * side), "total": total}


def fit(sim, data, y, **options):
    return pyqmap.fit(sim, data, x="x", y=y, threads=1, **options)


def shares(table):
    part, total = np.float32(table["part"]), np.float32(table["total"])
    is_equal = np.isclose(part, total, rtol=3e-7, atol=0)
    return [np.mean(rows) for rows in (is_equal, part == 0, part == -999, total == -999, part > 1)]


def assert_closes_in_order(qmap, sim, data):
    moved = qmap.map_events(sim)
    part, total = moved["part"], moved["total"]
    is_measured = (part != -999) & (total != -999)
    was_kept = (sim["part"] <= sim["total"]) | (sim["total"] == -999)
    assert (part <= total)[is_measured & was_kept].all()
    assert part[is_measured].min() == 0
    assert shares(moved) == pytest.approx(shares(data), abs=0.03)
    assert all(moved[name].dtype == sim[name].dtype for name in moved)


@pytest.mark.parametrize("y", [["part", "total"], ["total", "part"]], ids=" ".join)
@pytest.mark.parametrize("sample", [in_mixed_types, with_mantissas, with_sentinels, counts])
def test_a_part_stays_between_zero_and_its_total(sample, y):
    qmap = fit(sample(0), sample(1), y)
    assert [target.relative_to for target in qmap.targets] == [None, y[0]]
    assert_closes_in_order(qmap, sample(0), sample(1))


@pytest.mark.parametrize(
    "learner", [pyqmap.Trees(shared=False, num_iterations=20), pyqmap.SQR(hidden=(16,), steps=200)]
)
def test_every_learner_keeps_it(learner):
    qmap = fit(isolation(0), isolation(1), ["part", "total"], learner=learner)
    assert_closes_in_order(qmap, isolation(0), isolation(1))


def test_the_targets_fit_the_same_map_again_and_it_closes():
    qmap = fit(isolation(0), isolation(1), ["part", "total"])
    again = fit(isolation(0), isolation(1), qmap.targets).map_events(isolation(0))
    assert (again["total"] == qmap.map_events(isolation(0))["total"]).all()
    assert qmap.targets[1].bounds == (0, None)
    assert pyqmap.closure(qmap, isolation(0, 2000), isolation(1, 2000)).metrics["verdict"] == "pass"


def test_a_target_stays_between_two_inputs():
    def sample(side):
        own, rng = isolation(side), np.random.default_rng(side + 2)
        return own | {"all": own["total"] + rng.exponential(1 + side, 3000)}

    moved = fit(sample(0), sample(1), ["part", "all", "total"]).map_events(sample(0))
    assert (moved["part"] <= moved["total"]).all()
    assert (moved["total"] <= moved["all"]).all()
    assert shares(moved) == pytest.approx(shares(sample(1)), abs=0.03)


def test_a_cut_on_a_relative_target_is_named_and_not_passed():
    def sample(side):
        rng = np.random.default_rng(side)
        y, x = np.sort(20 + rng.exponential(15 + 3 * side, (2, 3000)), axis=0)
        return {"x": x, "y": y}

    with pytest.warns(UserWarning, match="'y' stop abruptly at 20"):
        qmap = fit(sample(0), sample(1), "y")
    moved = qmap.map_events(sample(0))["y"]
    assert (moved >= 20).all()
    assert (moved < sample(0)["x"]).all()


def test_a_difference_without_an_order_is_corrected_on_request():
    def sample(side):
        rng = np.random.default_rng(side)
        x = rng.uniform(0, 1000, 3000)
        return {"x": x, "y": x + rng.normal(side, 1 + side, 3000)}

    sim = sample(0)
    moved = fit(sim, sample(1), Target("y", relative_to="x")).map_events(sim)["y"]
    assert np.std(moved - sim["x"] - 1 - 2 * (sim["y"] - sim["x"])) < 0.15


@pytest.mark.parametrize(
    "pair",
    [
        lambda rng, n: (rng.uniform(0, 2.5, n), 20 + rng.gamma(4, 8, n)),
        lambda rng, n: (x := rng.exponential(1, n), x * rng.lognormal(2, 0.4, n)),
        lambda rng, n: (x := rng.uniform(0, 100, n), x + rng.normal(5, 1, n)),
        lambda rng, n: (x := rng.integers(0, 3, n), rng.poisson(8 + 8 * x)),
        lambda rng, n: (rng.exponential(1e-6, n), rng.exponential(1, n) + 1e-4),
        lambda rng, n: (rng.poisson(20, n), rng.exponential(0.5, n) * (rng.random(n) < 0.5)),
    ],
)
def test_an_order_by_chance_is_none(pair):
    x, y = pair(np.random.default_rng(0), 4000)
    assert (x <= y).all() or (x >= y).all()
    sim, data = ({"x": x[side::2], "y": y[side::2]} for side in (0, 1))
    assert fit(sim, data, "y").targets[0].relative_to is None


def test_an_order_must_hold_beyond_the_pilot(small_limits):
    def sample(side):
        rng = np.random.default_rng(side)
        x = rng.normal(size=25_000)
        return {"x": x, "y": x + rng.exponential(1 + side, 25_000)}

    sim, data = sample(0), sample(1)
    qmap = fit(sim, data, "y")
    assert qmap.targets[0].relative_to == "x"
    assert (qmap.map_events(sim)["y"] >= sim["x"]).all()
    data["y"][1] = data["x"][1] - 0.1
    assert fit(sim, data, "y").targets[0].relative_to is None


def test_an_input_that_is_not_earlier_is_refused():
    with pytest.raises(ValueError, match="'part' is relative to 'total'; use a numeric control"):
        fit(isolation(0), isolation(1), [Target("part", relative_to="total"), "total"])
    with pytest.raises(TypeError, match="relative_to of 'part' is 1; use a column name"):
        Target("part", relative_to=1)


def test_a_relative_target_keeps_its_own_limit_and_sign():
    def ratio(side):
        rng = np.random.default_rng(side)
        x = rng.uniform(0.3, 1, 3000)
        y = rng.normal(x + 0.03 * side, 0.05 + 0.03 * side)
        kept = y < (1.02 if side else 9)
        return {"x": x[kept], "y": y[kept]}

    sim, data = ratio(0), ratio(1)
    qmap = fit(sim, data, Target("y", relative_to="x"))
    assert 1.01 < qmap.map_events(sim)["y"].max() == qmap.map_event(0.9, 1.5) <= 1.02
    assert np.float32(qmap.map_event(0.3, 0.001)) > 0
    assert qmap.map_event(0.5, 0.5) == pytest.approx(0.53, abs=0.01)
    assert qmap.inverse().map_events(data)["y"].max() > 1.03


def test_an_end_that_follows_the_input_is_no_cut_or_limit():
    def smeared(side):
        rng = np.random.default_rng(side)
        x = 20 + rng.exponential(15, 3000)
        return {"x": x, "y": rng.normal(x + 0.01 * side, 0.01)}

    qmap = fit(smeared(0), smeared(1), Target("y", relative_to="x"))
    assert qmap.map_event(19.0, 19.0) == pytest.approx(19.01, abs=0.005)


@pytest.mark.parametrize("relative_to", ["auto", "x"])
def test_a_control_that_is_constant_in_the_simulation_is_not_subtracted(relative_to):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 3000)
    sim = {"x": np.zeros(3000), "y": rng.exponential(1, 3000)}
    data = {"x": x, "y": x + rng.exponential(1, 3000)}
    qmap = fit(sim, data, Target("y", relative_to=relative_to))
    assert qmap.map_event(1.5, 0.7) == pytest.approx(2.2, abs=0.1)
