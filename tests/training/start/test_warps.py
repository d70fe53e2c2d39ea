"""Peaks, gaps, far clusters and limits at a fixed value stay there, with every learner."""

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, errors, fit, pair, rms
from scipy import stats

import pyqmap

pytestmark = pytest.mark.slow

ROWS = 12_000


@pytest.fixture(params=["default", "plain", "SQR"])
def learner(request):
    if request.param == "SQR":
        pytest.importorskip("torch")
        return pyqmap.SQR(hidden=(16, 16), steps=300, batch_size=512)
    return PLAIN if request.param == "plain" else pyqmap.Trees()


def corrected_and_true(draw, learner, seed, rows=ROWS):
    """`draw(rng, x, side)` gives the target. The results are for fresh events."""
    rng = np.random.default_rng(seed)

    def table(side, size):
        x = rng.uniform(-1, 1, size)
        return {"x": x, "y": draw(rng, x, side)}

    qmap = pyqmap.fit(table(SIM, rows), table(DATA, rows), x="x", y="y", learner=learner, threads=1)
    moved = qmap.map_events(table(SIM, 50_000), key=np.arange(50_000))["y"]
    return moved, table(DATA, 50_000)["y"]


def places(seed):
    """An origin and a unit, on which nothing may depend."""
    rng = np.random.default_rng([seed, 1])
    return rng.uniform(-5, 5), 10 ** rng.uniform(-3, 3)


@pytest.mark.parametrize(("seed", "in_sim", "in_data"), [(0, 0.15, 0.1), (1, 0.0, 0.05)])
def test_a_narrow_peak_gets_the_share_of_the_data(learner, seed, in_sim, in_data):
    origin, unit = places(seed)

    def draw(rng, x, side):
        on_peak = rng.random(len(x)) < (in_data if side else in_sim) * (1 + 0.3 * x)
        z = rng.normal(size=len(x))
        return unit * (origin + np.where(on_peak, 0.004 * z, 0.6 + 0.5 * x + 0.3 * side + z))

    moved, true = corrected_and_true(draw, learner, seed)
    found, expected = (np.mean(abs(own / unit - origin) < 0.012) for own in (moved, true))
    assert found == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(("seed", "share", "far"), [(2, 0.006, 80), (3, 0.05, -40)])
def test_nothing_lands_between_the_bulk_and_a_far_cluster(learner, seed, share, far):
    origin, unit = places(seed)

    def draw(rng, x, side):
        is_far = rng.random(len(x)) < share * side
        return unit * (origin + rng.normal(np.where(is_far, far, 0.5 * x), 1))

    moved = (corrected_and_true(draw, learner, seed)[0] / unit - origin) / far
    assert np.mean((moved > 0.2) & (moved < 0.8)) < 0.0005
    assert np.mean(moved > 0.8) == pytest.approx(share, rel=0.4)


@pytest.mark.parametrize(("seed", "rows"), [(11, (12_000, 1_000)), (12, (1_000, 12_000))])
def test_a_far_cluster_of_which_one_sample_has_few_rows_stays_in_place(seed, rows):
    rng = np.random.default_rng(seed)

    def table(side, size):
        x = rng.uniform(-1, 1, size)
        return {"x": x, "y": rng.normal(np.where(rng.random(size) < 0.02, 100, x + 0.4 * side))}

    qmap = pyqmap.fit(*map(table, (SIM, DATA), rows), x="x", y="y", threads=1)
    moved = qmap.map_events(table(SIM, 50_000))["y"]
    assert np.mean((moved > 8) & (moved < 90)) < 0.002
    assert np.median(moved[moved > 50]) == pytest.approx(100, abs=1)


@pytest.mark.parametrize("seed", [13, 14])
def test_a_few_rows_on_a_bound_do_not_cost_a_peak_its_place(seed):
    def draw(rng, x, side):
        z, chance = rng.normal(size=len(x)), rng.random(len(x))
        broad = np.abs(0.6 + x + 0.3 * side + z)
        return np.select([chance < 0.0007, chance < 0.2], [0, 1 + 0.004 * z], broad)

    moved, true = corrected_and_true(draw, pyqmap.Trees(), seed)
    assert np.mean(abs(moved - 1) < 0.02) == pytest.approx(np.mean(abs(true - 1) < 0.02), rel=0.12)


@pytest.mark.parametrize("seed", [15, 16])
def test_a_peak_is_not_invented_where_neither_sample_has_it(seed):
    rng = np.random.default_rng(seed)

    def table(side, x):
        on_peak, z = rng.random(len(x)) < (x > 0) * (0.3 + 0.1 * side), rng.normal(size=len(x))
        return {"x": x, "y": np.where(on_peak, 0.005 * z, 0.5 * x + 0.3 * side + z)}

    tables = (table(side, rng.uniform(-1, 1, 8_000)) for side in (SIM, DATA))
    qmap = pyqmap.fit(*tables, x="x", y="y", threads=1)
    moved = qmap.map_events(table(SIM, rng.uniform(-1, -0.1, 50_000)))["y"]
    assert np.mean(abs(moved) < 0.03) < 0.04  # the broad part has 0.024 there


def test_a_gap_in_the_bulk_stays_empty(learner):
    def draw(rng, x, side):
        tries = rng.normal(0.5 * x + 0.3 * side, 1, (20, len(x)))
        return tries[np.argmax(abs(tries - 0.5) > 0.3, axis=0), np.arange(len(x))]

    moved, true = corrected_and_true(draw, learner, 4)
    assert np.mean(abs(moved - 0.5) < 0.28) < 0.002
    assert stats.ks_2samp(moved, true).statistic < 0.025


@pytest.mark.parametrize(("seed", "sign", "in_sim"), [(5, 1, True), (6, -1, False)])
@pytest.mark.filterwarnings("ignore:both samples of .* stop abruptly")
def test_no_result_passes_a_hard_limit_or_piles_up_on_it(learner, seed, sign, in_sim):
    origin, unit = places(seed)

    def draw(rng, x, side):
        centre, limit = x + 0.4 * side, 1.5 if side or in_sim else np.inf
        z = stats.truncnorm.ppf(rng.random(len(x)), -np.inf, limit - centre)
        return sign * unit * (origin + centre + z)

    moved, true = (sign * own / unit - origin for own in corrected_and_true(draw, learner, seed))
    assert moved.max() <= 1.5 + 1e-9
    assert np.mean(moved > 1.45) == pytest.approx(np.mean(true > 1.45), rel=0.3)
    assert np.mean(moved > 1.498) < 0.003


@pytest.mark.parametrize(("seed", "bits", "unit"), [(7, 5, 1.0), (8, 4, -300.0)])
def test_a_short_mantissa_leaves_no_comb(learner, seed, bits, unit):
    def rounded(values):
        mantissas, exponents = np.frexp(values)
        return np.ldexp(np.round(mantissas * 2 ** (bits + 1)), exponents - bits - 1)

    def draw(rng, x, side):
        return rounded(unit * rng.gamma(4 + side + x)).astype(np.float32)

    moved, true = corrected_and_true(draw, learner, seed)
    assert np.array_equal(moved, rounded(moved))
    assert stats.ks_2samp(moved, true).statistic < 0.025


@pytest.mark.parametrize(("seed", "sentinel"), [(9, -999.0), (10, 50.0)])
def test_events_that_leave_a_sentinel_land_in_a_warped_continuum(learner, seed, sentinel):
    def draw(rng, x, side):
        z = rng.normal(size=len(x))
        continuum = np.where(rng.random(len(x)) < 0.1, 0.004 * z, 0.6 + 0.5 * x + z)
        return np.where(rng.random(len(x)) < 0.4 - 0.3 * side, sentinel, continuum)

    moved, true = corrected_and_true(draw, learner, seed)
    assert stats.ks_2samp(moved, true).statistic < 0.025


def test_a_peak_that_only_the_inputs_make_is_not_taken_for_a_fixed_one():
    """A product of two controls is often near zero, and the noise about it is simple."""
    rng = np.random.default_rng(0)
    a, b, z = rng.normal(size=(3, 2, ROWS))
    sim, data = ({"a": a[k], "b": b[k], "y": a[k] * b[k] + 0.1 * (z[k] + k)} for k in (SIM, DATA))
    qmap = pyqmap.fit(sim, data, x=["a", "b"], y="y", threads=1)
    assert np.median(abs(qmap.map_events(sim)["y"] - sim["y"] - 0.1)) < 0.005


def test_a_gap_between_two_peaks():
    def value(t, z, side):
        return 0.3 * z + 3 * (z > 0.5 * t["a"]) + 0.3 * side

    distances = np.abs(errors(fit(*pair(20_000, value)), value))
    assert np.median(distances) < 0.03
    assert rms(distances) < 0.15


def test_a_small_peak_whose_flanks_take_several_knots_gets_its_share():
    rng = np.random.default_rng(0)

    def sample(share):
        z = rng.normal(size=50_000)
        return {
            "a": rng.uniform(-1, 1, len(z)),
            "y": np.where(rng.random(len(z)) < share, 0.01 * z, z),
        }

    qmap = pyqmap.fit(sample(0.1), sample(0.15), x="a", y="y", threads=1)
    corrected = qmap.map_events(sample(0.1))["y"]
    in_the_data = 0.15 * 0.9973 + 0.85 * 0.0239  # of both normals, within 0.03 of zero
    assert np.mean(abs(corrected) < 0.03) == pytest.approx(in_the_data, abs=0.01)
