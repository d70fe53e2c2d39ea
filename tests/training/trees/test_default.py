"""The default fit against true maps, also on samples that strain it."""

import numpy as np
import pytest
from fit_samples import (
    DATA,
    LEARNERS,
    PLAIN,
    SIM,
    errors,
    fit,
    pair,
    response,
    rms,
    rows,
    sample,
    usual_controls,
)
from scipy import stats

import pyqmap


def shifted_controls(rng, size, side):
    return {"a": rng.normal(0.7 * side, 1, size), "b": rng.exponential(1 + side, size)}


def twin_controls(rng, size, side):
    a = rng.normal(size=size)
    return {"a": a, "b": a + 0.1 * rng.normal(size=size)}


def with_category(rng, size, side):
    return usual_controls(rng, size, side) | {"c": rng.integers(12, size=size)}


# {name: (value, controls, the greatest RMS error)}
PROBLEMS = {
    "interaction": (
        lambda t, z, s: (2 + 0.6 * s) * t["a"] * np.tanh(t["b"] - 1) + z,
        usual_controls,
        0.06,
    ),
    "far apart": (
        lambda t, z, s: response(t, z, s) + s * (1000 + 10 * np.sin(2 * t["a"])),
        usual_controls,
        0.08,
    ),
    "much wider": (lambda t, z, s: response(t, z, s) * (1 + 20 * s), usual_controls, 0.09),
    "narrow": (lambda t, z, s: response(t, z, s) + 100 * t["a"], usual_controls, 0.05),
    "changing width": (
        lambda t, z, s: (response(t, z, s) - 8) * np.exp(3 * t["a"]),
        usual_controls,
        0.06,
    ),
    "changing skew": (
        lambda t, z, s: np.sinh(np.arcsinh(z) + 0.3 * t["a"] * (1 + s)) + 0.3 * s,
        usual_controls,
        0.06,
    ),
    "jump": (
        lambda t, z, s: response(t, z, s) + (t["a"] > 0.4) * (20 + s),
        usual_controls,
        0.12,
    ),
    "box": (
        lambda t, z, s: z + 2 * s * ((t["a"] > 0.3) & (t["b"] > 0.5) & (t["c"] < 6)),
        with_category,
        0.2,
    ),
    "categories": (
        lambda t, z, s: z + 3 * np.sin(7.0 * t["c"] ** 2) + 0.5 * s * np.cos(3.0 * t["c"] ** 2),
        with_category,
        0.07,
    ),
    "two peaks": (
        lambda t, z, s: 0.5 * z + np.tanh(2 * (z - 0.5 * t["a"] - 0.25 * s)),
        usual_controls,
        0.06,
    ),
    "score": (
        lambda t, z, s: np.tanh(1.2 + t["a"] - 0.2 * s + 0.6 * z),
        usual_controls,
        0.05,
    ),
    "upper bound": (
        lambda t, z, s: -np.exp(2 * t["a"] + 0.2 * s - 0.4 * z),
        usual_controls,
        0.05,
    ),
    "other spectra": (lambda t, z, s: response(t, z, s) + np.sin(t["a"]), shifted_controls, 0.07),
    "twin controls": (
        lambda t, z, s: (t["a"] - t["b"]) * (10 + 5 * s) + z,
        twin_controls,
        0.17,
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_map_is_close_to_the_true_one(name):
    value, controls, limit = PROBLEMS[name]
    assert rms(errors(fit(*pair(20_000, value, controls)), value, controls)) < limit


@pytest.mark.parametrize("sizes", [(40_000, 2_000), (2_000, 40_000)])
def test_sizes_may_differ_twentyfold(sizes):
    assert rms(errors(fit(sample(sizes[0], SIM), sample(sizes[1], DATA)))) < 0.08


def test_samples_of_one_distribution_give_nearly_the_identity():
    def value(t, z, side):
        return np.sin(4 * t["a"]) * (1 + t["b"]) + np.exp(0.5 * t["a"]) * z

    assert rms(errors(fit(*pair(20_000, value)), value)) < 0.025


def test_the_map_and_each_sides_quantiles_are_right():
    qmap, events = fit(*pair(20_000)), sample(2_000, SIM, seed=9)
    assert rms(errors(qmap)) < 0.04
    scores = stats.norm.ppf(qmap.alphas)[:, None]
    for side, name in enumerate(["sim", "data"]):
        assert rms(qmap.quantiles(events, name)["y"].T - response(events, scores, side)) < 0.04


def test_a_chain_corrects_the_correlation():
    def table(side, seed):
        first = sample(20_000, side, seed=seed)
        noise = np.random.default_rng(seed + 100).standard_normal(20_000)
        return first | {"noise": noise, "second": second(first["y"], noise, side)}

    def second(y, noise, side):
        return (0.8 - side) * (y - 8) + 0.6 * noise

    qmap, events = fit(table(SIM, 0), table(DATA, 1), y=["y", "second"]), table(SIM, 9)
    truth = second(response(events, events["z"], DATA), events["noise"], DATA)
    assert rms(qmap.map_events(events)["second"] - truth) / 0.6 < 0.08


def read(folder):
    parquet = pytest.importorskip("pyarrow.parquet")
    tables = (parquet.read_table(folder / f"{side}.parquet") for side in ("sim", "data"))
    return [{name: table[name].to_numpy() for name in table.column_names} for table in tables]


@pytest.mark.slow
def test_canada_closes_at_each_station(real_data):
    tables = read(real_data / "canada_canesm2_ahccd")
    even = (rows(table, table["year"] % 2 == 0) for table in tables)
    qmap = pyqmap.fit(*even, x=["station", "day_of_year"], y=["tasmax", "pr"])
    sim, data = (rows(table, table["year"] % 2 == 1) for table in tables)
    sim |= qmap.map_events(
        sim, key=[sim[c].astype(int) for c in ("station", "year", "day_of_year")]
    )
    assert sim["pr"].min() == 0
    for station in range(3):
        ours, theirs = (rows(table, table["station"] == station) for table in (sim, data))
        assert stats.ks_2samp(ours["tasmax"], theirs["tasmax"]).statistic <= 0.05
        for rain in 0, 1, 5, 20:
            assert abs(np.mean(ours["pr"] > rain) - np.mean(theirs["pr"] > rain)) <= 0.045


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


def test_a_few_hundred_rows_still_improve_on_no_correction():
    assert rms(errors(fit(*pair(300)))) < 0.25  # of 0.5


@LEARNERS
@pytest.mark.parametrize("size", [10, 17, 60])
def test_a_handful_of_rows_gives_finite_results(learner, size):
    assert np.abs(errors(fit(*pair(size), learner=learner))).max() < 10
