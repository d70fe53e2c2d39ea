"""Several point masses: what "auto" finds in real columns, and whether each share closes."""

import warnings

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, fit, pair, sample
from scipy import stats

import pyqmap
from pyqmap import Target

KEY = np.arange(40_000)


def sentinels(t, z, side):
    score = stats.norm.cdf(z + 0.3 * side)
    return np.select([z < -1.5 + 0.3 * side, z < -0.8 + 0.3 * t["a"]], [-2, -1], score)


def saturated(t, z, side):
    return np.clip(0.5 + 0.2 * t["a"] + (0.45 - 0.2 * side) * z, 0, 1)


def rain(t, z, side):
    return np.maximum(z + 0.3 - 0.3 * side, 0) ** 1.5 * (3 + side)


def trace(t, z, side):
    mm = rain(t, z, side)
    return np.where((mm > 0) & (mm < 0.6 + 0.3 * t["a"]) & (side == DATA), 0.21, mm)


def filled(t, z, side):
    return np.where(z > 1.6 + 0.2 * side, 1e20, 280 + side + 5 * z).astype(np.float32)


def filled_in_data(t, z, side):
    return np.where((z > 1.9) & (side == DATA), 9.96921e36, rain(t, z, side)).astype(np.float32)


def counts_and_sentinels(t, z, side):
    counts = np.floor(np.maximum(5 + side + 1.5 * z, 0))
    return np.select([z < -1.5 + 0.3 * side, z > 1.7 - 0.2 * side], [-99, 999], counts).astype(int)


def mapped(qmap, value, side=SIM):
    events = sample(len(KEY), side, value, seed=9)
    ours = qmap.map_events(events, key=KEY)["y"]
    return events["a"], ours, value(events, events["z"], 1 - side)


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
    assert target.atom == chief if chief is not None else target.atom in (None, 0, 1)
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


def test_fitted_targets_fit_again():
    samples = pair(3000, trace)
    first = fit(*samples, x="a")
    again = fit(*samples, x="a", y=first.targets)
    assert again.targets == first.targets
    assert np.array_equal(mapped(again, trace)[1], mapped(first, trace)[1])


@pytest.mark.parametrize("side", [SIM, DATA])
def test_a_rounding_error_costs_neither_the_atom_nor_the_bound(side):
    samples = pair(5000, rain)
    samples[side]["y"][0] = -1e-12
    (target,) = fit(*samples, x="a").targets
    assert (target.atoms, target.bounds) == ((0,), (0, None))


def test_a_rounding_error_costs_no_count_its_bound():
    sim, data = pair(5000, lambda t, z, side: np.floor(np.exp(0.7 * z + 0.2 * side)))
    sim["y"][0] = -1e-12
    (target,) = fit(sim, data, x="a").targets
    assert (target.bounds, target.step) == ((0, None), 1)


@pytest.mark.parametrize(
    ("size", "count", "fill"), [(50_000, 40, 9.97e36), (300, 4, -999), (20_000, 10, -1)]
)
def test_fills_too_rare_for_an_atom_are_left_out_with_a_warning(size, count, fill):
    sim, data = pair(size, rain)
    data["y"][:count] = fill
    with pytest.warns(UserWarning, match=f"{count} .* left out of its fit"):
        qmap = fit(sim, data, x="a")
    _, ours, truth = mapped(qmap, rain)
    assert 0 == ours.min() < ours.max() < 2 * truth.max()


def test_one_fill_costs_no_column_its_step():
    sim, data = pair(5000, lambda t, z, side: np.round(280 + side + 5 * z, 1))
    data["y"][0] = 1e20
    assert fit(sim, data, x="a").targets[0].step == 0.1


def test_a_score_that_float32_saturates_does_not_pile_up():
    def score(t, z, side):
        return (1 / (1 + np.exp(-4 - t["a"] - side - 4 * z))).astype(np.float32)

    _, ours, truth = mapped(fit(*pair(20_000, score), x="a"), score)
    assert np.mean(ours == 1) < 0.003
    assert stats.ks_2samp(ours, truth, method="asymp").statistic < 0.02


def test_a_mass_that_is_not_modelled_is_named():
    def combed(t, z, side):
        return np.where(t["b"] < 0.7, np.round(4 * z) / 4, z)

    with pytest.warns(UserWarning, match="has 'y' at exactly .* neither on a grid nor an atom"):
        fit(*pair(5000, combed), x="a")


def test_only_inner_atoms_that_auto_found_let_nearest_go_on():
    def spiked(t, z, side):
        return np.where(abs(z) < 0.2, 0.1, z + 0.1 * side)

    samples = pair(3000, spiked)
    found = fit(*samples, x="a")
    assert (found.targets[0].atoms, found.targets[0].atom) == ((0.1,), None)
    with pytest.warns(UserWarning, match=r"atoms of 'y', \(0.1,\), are left out"):
        nearest = found.map_events(samples[SIM], interpolation="nearest")["y"]
    assert (nearest[:, None] == found.quantiles(samples[SIM], "data")["y"]).any(axis=1).all()
    with pytest.warns(UserWarning, match="are left out"):
        fit(*samples, x="a", y=found.targets).map_events(samples[SIM], interpolation="nearest")
    named = fit(*samples, x="a", y=Target("y", atoms=[0.1]))
    with pytest.raises(ValueError, match="'y' has an atom"):
        named.map_events(samples[SIM], interpolation="nearest")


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
