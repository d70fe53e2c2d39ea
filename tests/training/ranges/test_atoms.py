"""Point masses: whether the share of each closes, in both directions."""

import warnings

import numpy as np
import pytest
from fit_ranges import closure, distance, fit_on_a, isolation, mapped, rain, trace, unmeasured
from fit_samples import DATA, PLAIN, SIM, errors, fit, pair, rows, sample
from scipy import stats

import pyqmap
from pyqmap import Target

pytestmark = pytest.mark.slow


def capped(t, z, side):
    return np.minimum(0.7 + 0.1 * t["a"] + 0.1 * side + 0.15 * z, 1.0)


@pytest.mark.parametrize(("value", "atom"), [(isolation, 0), (unmeasured, -999), (capped, 1)])
def test_an_atom_closes_in_both_directions(value, atom):
    qmap = fit_on_a(*pair(20_000, value))
    assert qmap.targets[0].atom == atom
    for side, direction in (SIM, qmap), (DATA, qmap.inverse()):
        ours, theirs = closure(direction, value, side)
        assert distance(ours, theirs) < 0.025
        assert ours["y"][ours["y"] != atom].min() > theirs["y"][theirs["y"] != atom].min() - 1


def test_the_plain_recipe_closes_an_atom_too():
    assert distance(*closure(fit_on_a(*pair(8_000, isolation), learner=PLAIN), isolation)) < 0.04


@pytest.mark.parametrize("owner", [SIM, DATA])
def test_an_atom_that_only_one_sample_has(owner):
    def value(t, z, side):
        return np.maximum(z + 0.7 + 0.4 * t["a"], 0) if side == owner else np.exp(0.6 * z)

    ours, theirs = closure(fit_on_a(*pair(20_000, value)), value)
    assert distance(ours, theirs) < 0.025
    assert (ours["y"] == 0).any() == (owner == DATA)


@pytest.mark.parametrize("sides", [{SIM}, {DATA}, {SIM, DATA}], ids=["sim", "data", "both"])
def test_a_region_where_every_event_is_on_the_atom(sides):
    def value(t, z, side):
        return np.where((t["a"] > 0.5) & (side in sides), 0.0, isolation(t, z, side))

    ours, theirs = closure(fit_on_a(*pair(20_000, value)), value)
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

    ours, _ = closure(fit_on_a(*pair(20_000, value)), value)
    assert np.mean(ours["y"][ours["a"] > 0.91] == 0) == pytest.approx(0.307, abs=0.05)
    assert np.mean(ours["y"][ours["a"] < 0.89] == 0) == pytest.approx(0.007, abs=0.003)


@pytest.mark.parametrize("sentinel", [False, True], ids=["both ends", "beside a sentinel"])
def test_events_land_exactly_on_a_second_point_mass_at_a_bound(sentinel):
    def value(t, z, side):
        if sentinel:
            return np.where(z < -1, -999, np.maximum(z + 0.3 + 0.2 * t["a"] - 0.4 * side, 0))
        return np.clip(0.6 + 0.1 * t["a"] + (0.7 + 0.3 * side) * z, 0, 1)

    qmap = fit_on_a(*pair(10_000, value))
    assert qmap.targets[0].atoms == ((-999, 0) if sentinel else (0, 1))
    assert qmap._model.stages[0].chief_atom == (0 if sentinel else 1)
    ours, theirs = closure(qmap, value)
    assert np.mean(theirs["y"] == 0) > 0.2
    assert distance(ours, theirs) < 0.025


def test_a_later_target_is_conditioned_on_a_sentinel():
    def table(side, seed):
        first = sample(30_000, side, unmeasured, seed=seed)
        noise = np.random.default_rng(seed + 100).standard_normal(30_000)
        centre = np.where(first["y"] == -999, 5 - 8 * side, (0.5 + 0.3 * side) * (first["y"] - 8))
        return first | {"second": centre + noise}

    qmap, events = fit_on_a(table(SIM, 0), table(DATA, 1), y=["y", "second"]), table(SIM, 9)
    ours = qmap.map_events(events)
    missing, measured = (rows(ours, which) for which in (ours["y"] == -999, ours["y"] != -999))
    for pulls in missing["second"] + 3, measured["second"] - 0.8 * (measured["y"] - 8):
        assert stats.kstest(pulls, "norm").statistic < 0.025


def sentinels(t, z, side):
    score = stats.norm.cdf(z + 0.3 * side)
    return np.select([z < -1.5 + 0.3 * side, z < -0.8 + 0.3 * t["a"]], [-2, -1], score)


def saturated(t, z, side):
    return np.clip(0.5 + 0.2 * t["a"] + (0.45 - 0.2 * side) * z, 0, 1)


def filled(t, z, side):
    return np.where(z > 1.6 + 0.2 * side, 1e20, 280 + side + 5 * z).astype(np.float32)


def filled_in_data(t, z, side):
    return np.where((z > 1.9) & (side == DATA), 9.96921e36, rain(t, z, side)).astype(np.float32)


def counts_and_sentinels(t, z, side):
    counts = np.floor(np.maximum(5 + side + 1.5 * z, 0))
    return np.select([z < -1.5 + 0.3 * side, z > 1.7 - 0.2 * side], [-99, 999], counts).astype(int)


def counts_with(special, kind=float):
    def value(t, z, side):
        counts = np.floor(np.maximum(5 + side + 1.5 * z, 0))
        return np.where(t["b"] < 0.05 + 0.03 * side, special, counts).astype(kind)

    return value


@pytest.mark.parametrize(
    ("value", "atoms", "chief", "step"),
    [
        (sentinels, [-2, -1], -2, None),
        (saturated, [0, 1], None, None),
        (trace, [0, 0.21], 0, None),
        (filled, [np.float32(1e20)], np.float32(1e20), None),
        (filled_in_data, [0, np.float32(9.96921e36)], 0, None),
        (counts_and_sentinels, [-99, 999], -99, 1),
        (counts_with(1e20), [1e20], 1e20, 1),
        (counts_with(-4, int), [-4], -4, 1),
        (counts_with(3.3), [3.3], None, 1),
    ],
)
def test_every_mass_is_found_and_closes_in_both_directions(value, atoms, chief, step):
    qmap = fit(*pair(15_000, value), x="a")
    (target,) = qmap.targets
    assert (list(target.atoms), target.step) == (atoms, step)
    found = qmap._model.stages[0].chief_atom
    assert found == chief if chief is not None else found in (None, 0, 1)
    for side, own in (SIM, qmap), (DATA, qmap.inverse()):
        a, ours, truth = mapped(own, value, side)
        for half in a < 0, a >= 0:
            for atom in atoms:
                assert abs(np.mean(ours[half] == atom) - np.mean(truth[half] == atom)) < 0.015
            assert stats.ks_2samp(ours[half], truth[half], method="asymp").statistic < 0.03
        ours, truth = (values[~np.isin(values, atoms)].astype(float) for values in (ours, truth))
        assert truth.min() - 0.3 * np.ptp(truth) < ours.min()
        assert ours.max() < truth.max() + 0.3 * np.ptp(truth)


@pytest.mark.parametrize("special", [3.3, 3.9, 5.0])
def test_an_atom_within_a_cell_of_the_grid_takes_nothing_from_that_point(special):
    value = counts_with(special)
    qmap = fit(*pair(30_000, value), x="a", y=pyqmap.Target("y", atoms=[special]))
    for side, own in (SIM, qmap), (DATA, qmap.inverse()):
        _, ours, truth = mapped(own, value, side)
        assert stats.ks_2samp(ours, truth, method="asymp").statistic < 0.015


def test_the_plain_recipe_has_several_atoms_too():
    _, ours, truth = mapped(fit(*pair(8000, sentinels), x="a", learner=PLAIN), sentinels)
    assert np.all(np.isin(ours, [-2, -1]) | (ours >= 0))
    assert [np.mean(ours == v) for v in (-2, -1)] == pytest.approx(
        [np.mean(truth == v) for v in (-2, -1)], abs=0.02
    )


def test_a_score_that_float32_saturates_does_not_pile_up():
    def score(t, z, side):
        return (1 / (1 + np.exp(-4 - t["a"] - side - 4 * z))).astype(np.float32)

    _, ours, truth = mapped(fit(*pair(20_000, score), x="a"), score)
    assert np.mean(ours == 1) < 0.003
    assert stats.ks_2samp(ours, truth, method="asymp").statistic < 0.02


def test_only_inner_atoms_that_auto_found_let_nearest_go_on():
    def spiked(t, z, side):
        return np.where(abs(z) < 0.2, 0.1, z + 0.1 * side)

    samples = pair(3000, spiked)
    found = fit(*samples, x="a")
    assert (found.targets[0].atoms, found._model.stages[0].chief_atom) == ((0.1,), None)
    with pytest.warns(UserWarning, match=r"atoms of 'y', \(0.1,\), are left out"):
        nearest = found.map_events(samples[SIM], interpolation="nearest")["y"]
    assert (nearest[:, None] == found.quantiles(samples[SIM], "data")["y"]).any(axis=1).all()
    for named in Target("y", atoms=[0.1]), found.targets:
        with pytest.raises(ValueError, match="'y' has an atom"):
            fit(*samples, x="a", y=named).map_events(samples[SIM], interpolation="nearest")


def test_trace_rain_at_each_canadian_station(real_data):
    import pyarrow.parquet

    folder, x = real_data / "canada_canesm2_ahccd", ["station", "day_of_year"]
    sim, data = (
        pyarrow.parquet.read_table(folder / f"{side}.parquet").to_pandas().dropna()
        for side in ("sim", "data")
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* neither on a grid nor an atom")
        qmap = pyqmap.fit(sim, data, x=x, y="pr", threads=1)
    sim["pr"] = qmap.map_events(sim, key=np.arange(len(sim)))["pr"]
    ours, truth = (np.isclose(t["pr"], 0.21, rtol=1e-6, atol=0) for t in (sim, data))
    for station in range(3):
        assert ours[sim["station"] == station].mean() == pytest.approx(
            truth[data["station"] == station].mean(), abs=0.02
        )


@pytest.mark.parametrize("half_width", [0.35, 0.8])
def test_a_point_mass_inside_the_range_is_an_inner_atom_and_upsets_nothing(half_width):
    def value(t, z, side):
        return 3 + (z - np.clip(z, -half_width, half_width)) * (1 + 0.3 * t["a"]) * (1 + 0.3 * side)

    qmap = fit(*pair(20_000, value))
    assert qmap.targets[0].atoms == (3,)
    assert qmap._model.stages[0].chief_atom is None
    assert np.quantile(np.abs(errors(qmap, value)), 0.9) < 0.15
