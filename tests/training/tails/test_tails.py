"""Fitted tails, against the true map beyond the outermost levels."""

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, fit, pair, sample
from scipy import special, stats

from pyqmap import Trees


def longer(t, z, side):
    return t["a"] + z - (1 + side) * np.logaddexp(0, -3 * (z + 2.2))


def heavy(t, z, side):
    return t["a"] + 0.3 * side + stats.t.ppf(stats.norm.cdf(z), 4)


def score(t, z, side):
    return special.expit(0.5 * t["a"] + (1.2 + 0.3 * side) * z)


def ratio(qmap, value, share, end, where=lambda events: slice(None)):
    """The corrected share of events beyond the data's true quantile, over `share`."""
    events = sample(20_000, SIM, value, seed=9)
    # All events are drawn from the outer 20 shares, so that many lie beyond the cut.
    z = -end * stats.norm.ppf(20 * share * stats.norm.cdf(events["z"]))
    ours = qmap.map_events(events | {"y": value(events, z, SIM)})["y"]
    cut = value(events, np.full(len(z), -end * stats.norm.ppf(share)), DATA)
    return 20 * np.mean((end * ours > end * cut)[where(events)])


@pytest.mark.parametrize(
    ("value", "learner"), [(longer, Trees()), (longer, PLAIN), (score, Trees())]
)
def test_the_share_beyond_a_far_cut_closes(value, learner):
    qmap = fit(*pair(100_000, value), x="a", learner=learner)
    for end in -1, 1:
        assert ratio(qmap, value, 0.001, end) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("share", [0.04, 0.03, 0.02, 0.01])
def test_a_tail_closes_although_the_share_on_an_atom_moves_its_levels(share, isolation_map):
    assert ratio(isolation_map, isolation, share, 1) == pytest.approx(1, abs=0.1)


def isolation(t, z, side):
    levels = (stats.norm.cdf(z) - 0.2 - 0.2 * side) / (0.8 - 0.2 * side)
    return stats.gamma.ppf(levels.clip(0), 4) * (1 + 0.3 * side)


@pytest.fixture(scope="module")
def isolation_map():
    return fit(*pair(100_000, isolation), x="a")


def test_a_tail_follows_the_controls():
    def value(t, z, side):
        return z + side * np.exp(t["a"]) * np.maximum(z - 2.33, 0)

    qmap = fit(*pair(200_000, value), x="a")
    for where in (lambda t: t["a"] < -0.3), (lambda t: t["a"] > 0.3):
        assert ratio(qmap, value, 0.002, 1, where) == pytest.approx(1, abs=0.25)


def test_tails_that_agree_stay_together():
    qmap = fit(*pair(30_000, heavy), x="a")
    for end in -1, 1:
        for share in 1e-3, 1e-4:
            assert ratio(qmap, heavy, share, end) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("values", [[1e9, -1e12, 5e4], np.geomspace(30, 1e9, 12)])
def test_a_few_wild_values_move_nothing_else(values):
    sim, data = pair(30_000, longer)
    wild = data | {"y": np.r_[values, data["y"][len(values) :]]}
    events = sample(20_000, SIM, longer, seed=9)
    clean, spoilt = (fit(sim, own, x="a").map_events(events)["y"] for own in (data, wild))
    moves = np.abs(spoilt - clean)
    assert moves[np.abs(events["z"]) < 3].max() < 0.15
    assert moves.max() < 1


def test_cdf_and_inverse_follow_the_tails():
    qmap = fit(*pair(100_000, longer), x="a")
    z = np.array([-3.3, -3, -2.6, 2.6, 3, 3.3])
    events = {"a": np.zeros(len(z))}
    events["y"] = longer(events, z, SIM)
    moved = events | qmap.map_events(events)
    levels = qmap.cdf(events, "sim")["y"]
    assert np.minimum(levels, 1 - levels) == pytest.approx(stats.norm.sf(abs(z)), rel=0.3)
    assert qmap.cdf(moved, "data")["y"] == pytest.approx(levels, abs=1e-12)
    assert qmap.inverse().map_events(moved)["y"] == pytest.approx(events["y"], abs=1e-9)
