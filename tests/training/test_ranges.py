"""Bounds, atoms and steps: what "auto" finds, and whether the fitted map closes."""

from functools import partial

import fit_samples
import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, pair, response, rows, sample
from scipy import stats

import pyqmap
from pyqmap import Target

KEY = np.arange(30_000)

fit = partial(fit_samples.fit, x="a")  # one control halves the cost


def isolation(t, z, side):
    return np.maximum(z + 0.5 + 0.6 * t["a"] - 0.4 * side, 0) * (1 + 0.3 * side)


def unmeasured(t, z, side):
    return np.where(z < -1.2 + 0.4 * t["a"] + 0.5 * side, -999.0, response(t, z, side))


def saturated(t, z, side):
    return np.minimum(0.7 + 0.1 * t["a"] + 0.1 * side + 0.15 * z, 1.0)


def counts(t, z, side):
    mean = (3 + 2 * t["a"]) * (1 + 0.3 * side)
    return (stats.poisson.cdf(np.c_[:20], mean) < stats.norm.cdf(z)).sum(axis=0)


def closure(qmap, value, side=SIM, size=30_000):
    """Mapped events of one side, and fresh events of the other."""
    events = sample(size, side, value, seed=9)
    truth = events | {"y": value(events, events["z"], 1 - side)}
    return events | qmap.map_events(events, key=np.arange(size)), truth


def distance(ours, theirs):
    """The greatest KS distance in two halves of a control."""
    halves = ours["a"] < 0, ours["a"] >= 0
    return max(
        stats.ks_2samp(ours["y"][h], theirs["y"][h], method="asymp").statistic for h in halves
    )


@pytest.mark.parametrize(
    ("value", "bounds", "atom", "step"),
    [
        (lambda t, z, s: z, None, None, None),
        (lambda t, z, s: 100 + z, None, None, None),
        (lambda t, z, s: np.exp(z), (0, None), None, None),
        (lambda t, z, s: 1e4 * np.exp(z), (0, None), None, None),
        (lambda t, z, s: -np.exp(z), (None, 0), None, None),
        (lambda t, z, s: 1 + np.exp(2 * z), (1, None), None, None),
        (lambda t, z, s: stats.norm.cdf(z), (0, 1), None, None),
        (lambda t, z, s: np.tanh(z), (-1, 1), None, None),
        (lambda t, z, s: 3 + stats.norm.cdf(z), None, None, None),
        (isolation, (0, None), 0, None),
        (unmeasured, None, -999, None),
        (lambda t, z, s: np.minimum(z, 1), (None, 1), 1, None),
        (counts, (0, None), None, 1),
        (lambda t, z, s: counts(t, z, s).astype(np.float32), (0, None), None, 1),
        (lambda t, z, s: np.round(50 + z, 1), None, None, 0.1),
        (lambda t, z, s: np.where(z < -1, -999, 50 + counts(t, z, s)), None, -999, 1),
        (lambda t, z, s: z > 0, (0, 1), None, 1),
        (lambda t, z, s: z > 1, (0, 1), 0, 1),
        (lambda t, z, s: 1.0 * (z < 1), (0, 1), 1, 1),
        (lambda t, z, s: np.maximum(counts(t, z, s) - 5, 0), (0, None), 0, 1),
        (lambda t, z, s: (3 + z / 8).astype(np.float16).astype(np.float32), None, None, None),
        (lambda t, z, s: 3 + np.round(z) / 1024, None, None, 1 / 1024),
    ],
)
def test_auto_reads_the_samples(value, bounds, atom, step):
    quick = pyqmap.Trees(shared=False, n_estimators=1)
    qmap = fit(*pair(2_000, value), x=(), learner=quick, alphas=[0.1, 0.9])
    assert qmap.targets == (Target("y", bounds=bounds, atom=atom, step=step),)
    assert f"atom={qmap.targets[0].atom}" in repr(qmap)


def test_none_turns_each_setting_off():
    off = Target("y", bounds=None, atom=None, step=None)
    assert fit(*pair(300, counts), y=off, x=()).targets == (off,)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Target("y", step=1), r"'y' do not lie on a grid of step 1"),
        (Target("y", bounds=(0, 1)), r"of 'y' in sim lie outside its bounds.*widen the bounds"),
    ],
)
def test_settings_that_contradict_the_samples_are_refused(target, message):
    with pytest.raises(ValueError, match=message):
        fit(*pair(300), y=target)


def test_a_few_values_outside_given_bounds_are_left_out_and_come_back_unchanged():
    sim, data = pair(2_000)
    sim["y"][:3] = -5
    with pytest.warns(UserWarning, match="3 of 2000 values of 'y' in sim lie outside"):
        qmap = fit(sim, data, y=Target("y", bounds=(0, None)))
    assert (qmap.map_events(sim)["y"][:3] == -5).all()


def test_nothing_piles_up_on_a_bound():
    def value(t, z, side):
        return stats.norm.cdf(z + 0.5 * t["a"] + 0.6 * side)

    ours, theirs = closure(fit(*pair(20_000, value)), value)
    assert 0 < ours["y"].min() < ours["y"].max() < 1
    assert distance(ours, theirs) < 0.02


@pytest.mark.parametrize(("value", "atom"), [(isolation, 0), (unmeasured, -999), (saturated, 1)])
def test_an_atom_closes_in_both_directions(value, atom):
    qmap = fit(*pair(20_000, value))
    assert qmap.targets[0].atom == atom
    for side, direction in (SIM, qmap), (DATA, qmap.inverse()):
        ours, theirs = closure(direction, value, side)
        assert distance(ours, theirs) < 0.025
        assert ours["y"][ours["y"] != atom].min() > theirs["y"][theirs["y"] != atom].min() - 1


def test_the_plain_recipe_closes_an_atom_too():
    assert distance(*closure(fit(*pair(8_000, isolation), learner=PLAIN), isolation)) < 0.04


@pytest.mark.parametrize("owner", [SIM, DATA])
def test_an_atom_that_only_one_sample_has(owner):
    def value(t, z, side):
        return np.maximum(z + 0.7 + 0.4 * t["a"], 0) if side == owner else np.exp(0.6 * z)

    ours, theirs = closure(fit(*pair(20_000, value)), value)
    assert distance(ours, theirs) < 0.025
    assert (ours["y"] == 0).any() == (owner == DATA)


@pytest.mark.parametrize("sides", [{SIM}, {DATA}, {SIM, DATA}], ids=["sim", "data", "both"])
def test_a_region_where_every_event_is_on_the_atom(sides):
    def value(t, z, side):
        return np.where((t["a"] > 0.5) & (side in sides), 0.0, isolation(t, z, side))

    ours, theirs = closure(fit(*pair(20_000, value)), value)
    inside = ours["a"] > 0.52
    assert np.isfinite(ours["y"]).all()
    assert np.mean(ours["y"][inside] == 0) == pytest.approx(
        np.mean(theirs["y"][inside] == 0), abs=0.02
    )
    assert distance(ours, theirs) < 0.025


def test_a_rare_atom_with_a_hot_spot():
    def value(t, z, side):
        share = 0.002 + side * (0.005 + 0.3 * (t["a"] > 0.9))
        return np.where(stats.norm.cdf(z) < share, 0.0, np.exp(0.5 * z))

    ours, _ = closure(fit(*pair(20_000, value)), value)
    assert np.mean(ours["y"][ours["a"] > 0.91] == 0) == pytest.approx(0.307, abs=0.05)
    assert np.mean(ours["y"][ours["a"] < 0.89] == 0) == pytest.approx(0.007, abs=0.003)


@pytest.mark.parametrize("sentinel", [False, True], ids=["both ends", "beside a sentinel"])
def test_events_land_exactly_on_a_second_point_mass_at_a_bound(sentinel):
    def value(t, z, side):
        if sentinel:
            return np.where(z < -1, -999, np.maximum(z + 0.3 + 0.2 * t["a"] - 0.4 * side, 0))
        return np.clip(0.6 + 0.1 * t["a"] + (0.7 + 0.3 * side) * z, 0, 1)

    qmap = fit(*pair(10_000, value))
    assert qmap.targets[0].atoms == ((-999, 0) if sentinel else (0, 1))
    assert qmap.targets[0].atom == (0 if sentinel else 1)
    ours, theirs = closure(qmap, value)
    assert np.mean(theirs["y"] == 0) > 0.2
    assert distance(ours, theirs) < 0.025


def test_a_small_mass_on_a_bound_does_not_upset_the_other_events():
    def value(t, z, side):
        return np.minimum(z + 0.5 * t["a"] + 0.2 * side, 2.4)

    qmap = fit(*pair(20_000, value), y=Target("y", bounds=(None, 2.4), atom=None))
    assert fit_samples.rms(fit_samples.errors(qmap, value)) < 0.04


@pytest.mark.parametrize("kind", [int, bool])
def test_rare_counts_and_flags_close(kind):
    def value(t, z, side):
        mean = 0.03 * (1.5 + t["a"]) * (1 + side)
        return stats.poisson.ppf(stats.norm.cdf(z), mean).astype(kind)

    ours, theirs = closure(fit(*pair(10_000, value)), value)
    assert set(ours["y"]) <= {0, 1} or kind is int
    for count in range(3):
        assert np.mean(ours["y"] == count) == pytest.approx(np.mean(theirs["y"] == count), abs=0.01)


def test_a_later_target_is_conditioned_on_a_sentinel():
    def table(side, seed):
        first = sample(30_000, side, unmeasured, seed=seed)
        noise = np.random.default_rng(seed + 100).standard_normal(30_000)
        centre = np.where(first["y"] == -999, 5 - 8 * side, (0.5 + 0.3 * side) * (first["y"] - 8))
        return first | {"second": centre + noise}

    qmap, events = fit(table(SIM, 0), table(DATA, 1), y=["y", "second"]), table(SIM, 9)
    ours = qmap.map_events(events)
    missing, measured = (rows(ours, which) for which in (ours["y"] == -999, ours["y"] != -999))
    for pulls in missing["second"] + 3, measured["second"] - 0.8 * (measured["y"] - 8):
        assert stats.kstest(pulls, "norm").statistic < 0.025


@pytest.fixture(scope="module")
def poisson_map():
    return fit(*pair(60_000, counts))


@pytest.mark.parametrize("side", [SIM, DATA])
def test_a_poisson_target_closes_and_stays_integer(poisson_map, side):
    ours, theirs = closure(poisson_map.inverse() if side else poisson_map, counts, side, 100_000)
    assert ours["y"].dtype.kind == "i"
    shares = [np.bincount(table["y"], minlength=40) / 100_000 for table in (ours, theirs)]
    assert np.abs(shares[0] - shares[1]).max() < 0.01


def test_a_poisson_round_trip_is_unbiased(poisson_map):
    events = sample(30_000, SIM, counts, seed=9)
    there = events | poisson_map.map_events(events, key=KEY)
    back = poisson_map.inverse().map_events(there, key=KEY)["y"]
    shares = [np.bincount(y, minlength=40) / 30_000 for y in (back, events["y"])]
    assert np.abs(shares[0] - shares[1]).max() < 2 * 0.01  # for two maps
    assert back.mean() == pytest.approx(events["y"].mean(), abs=0.02)
