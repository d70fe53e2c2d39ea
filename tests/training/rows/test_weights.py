"""Weights count with their sign, uneven ones are balanced or named, and units do not matter."""

import numpy as np
import pytest
from fit_draws import SEEDS, SIDES, WEIGHT, error, few, seeded_pair
from fit_samples import DATA, LEARNERS, PLAIN, SIM, errors, fit, pair, response, rms, rows, sample
from fit_steps import table_of
from hypothesis import given
from hypothesis import strategies as st

import pyqmap
from pyqmap._training.rows.weights import Balance
from pyqmap._weighted import effective_rows

pytestmark = pytest.mark.slow


def signed(size, side, value=response):
    """A fifth of the rows have weight -1, and cancel as many strays of another distribution."""
    table = sample(size, side, value)
    rng, strays = np.random.default_rng(side + 50), 2 * size // 5
    table["z"][:strays] = rng.normal(1 + 0.5 * table["a"][:strays], 0.8)
    weights = np.ones(size)
    weights[: strays // 2] = -1
    return table | {"y": value(table, table["z"], side), "w": weights}


@pytest.mark.parametrize(("side", "misread"), [(SIM, np.abs), (DATA, lambda w: np.maximum(w, 0))])
def test_negative_weights_count_with_their_sign(side, misread):
    tables = list(pair(30_000))
    tables[side] = weighted = signed(30_000, side)
    argument = ["sim_weight", "data_weight"][side]
    assert rms(errors(fit(*tables, **{argument: "w"}))) < 0.06
    assert rms(errors(fit(*tables, **{argument: misread(weighted["w"])}))) > 0.2


def test_the_plain_recipe_counts_their_sign_too():
    qmap = fit(signed(8_000, SIM), sample(8_000, DATA), sim_weight="w", learner=PLAIN)
    assert abs(np.mean(errors(qmap))) < 0.06  # 0.3 without the signs


@LEARNERS
def test_the_share_of_an_atom_is_signed(learner):
    def value(t, z, side):
        return np.maximum(z + 0.3, 0)

    size = 6_000 if learner is PLAIN else 20_000
    tables = sample(size, SIM, value), signed(size, DATA, value)
    qmap = fit(*tables, x="a", data_weight="w", learner=learner, alphas=[0.1, 0.5, 0.9])
    events = sample(20_000, SIM, value, seed=9)
    assert np.mean(qmap.map_events(events)["y"] == 0) == pytest.approx(0.382, abs=0.03)


@LEARNERS
def test_weights_that_depend_on_the_target_reshape_it(learner):
    # Weighting a normal draw by exp(z / 2) moves it by a half.
    sim, data = sample(8_000, SIM), sample(8_000, DATA, lambda t, z, s: response(t, z - 0.5, s))
    qmap = fit(sim, data, data_weight=np.exp(data["z"] / 2), learner=learner)
    assert rms(errors(qmap)) < (0.2 if learner is PLAIN else 0.1)  # 0.5 without the weights


def test_a_few_huge_weights_are_not_mistaken_for_structure():
    sim, data = pair(20_000)
    weights = np.where(np.arange(20_000) < 5, 200.0, 1.0)
    assert rms(errors(fit(sim, data, sim_weight=weights))) < 0.1


def test_tiny_weights_hardly_count():
    sim, data = pair(20_000)
    sim["y"][::2] += 3
    assert rms(errors(fit(sim, data, sim_weight=np.tile([1e-200, 1], 10_000)))) < 0.06


def test_rows_of_zero_weight_are_as_if_absent():
    sim, data = pair(2_000)
    weights = np.tile([0.0, 1.0], 1_000)
    with_zeros, without = fit(sim, data, sim_weight=weights), fit(rows(sim, weights > 0), data)
    assert np.array_equal(errors(with_zeros), errors(without))


@pytest.mark.parametrize("weights", [[1, -1], [1, -2], [0, 0]])
def test_a_total_that_is_not_positive_is_refused(weights):
    with pytest.raises(ValueError, match=r"weights of data add up to|data has 0 finite rows"):
        fit(*pair(100), data_weight=np.tile(weights, 50))


@pytest.fixture(scope="module", params=[pyqmap.Trees(), PLAIN], ids=["shared", "plain"])
def reference(request):
    sim, data = pair(1_500, lambda t, z, side: response(t, z, side) - 8)
    sim["w"] = np.random.default_rng(2).uniform(0.5, 2, 1_500)
    return sim, data, request.param, fit(sim, data, sim_weight="w", learner=request.param)


@pytest.mark.parametrize(("factor", "offset"), [(1e-7, 0), (1e7, 0), (1, 1e7)])
def test_results_do_not_depend_on_units(reference, factor, offset):
    sim, data, learner, qmap = reference
    changed = [t | {"a": t["a"] / factor, "y": t["y"] * factor + offset} for t in (sim, data)]
    changed[0]["w"] = sim["w"] * factor
    result = fit(*changed, sim_weight="w", learner=learner).map_events(changed[0])["y"]
    assert rms((result - offset) / factor - qmap.map_events(sim)["y"]) < 0.01


def test_balancing_divides_out_a_control_and_keeps_the_rest():
    rng = np.random.default_rng(0)
    pt, own = 25 * 40 ** rng.random(50_000), rng.choice([1.0, 3.0], 50_000)
    table = table_of(pt**-4 * own, pt=pt)
    weights = Balance.of(table, ["pt"]).applied(table).weights
    assert effective_rows(weights) == pytest.approx(effective_rows(own), rel=0.02)
    assert weights[own == 3].mean() / weights[own == 1].mean() == pytest.approx(3, rel=0.01)


@few
@given(SEEDS, SIDES, st.floats(-6, 6))
def test_a_steep_weight_in_a_control_costs_little(seed, side, power):
    tables = seeded_pair(8_000, seed)
    pt = 25 * 40 ** ((tables[side]["a"] + 1) / 2)
    assert error(tables, **{WEIGHT[side]: pt**power}) < error(tables) + 0.02


@pytest.mark.filterwarnings("ignore:.*(has no events|unlike the map)")  # few rows count
@few
@given(SEEDS, SIDES, st.floats(3.5, 12))
def test_one_dominant_row_is_named_and_makes_nothing_worse(seed, side, decades):
    weights = np.r_[10**decades, np.ones(1_999)]
    with pytest.warns(UserWarning, match=f"weights of {['sim', 'data'][side]} .* heaviest row"):
        assert error(seeded_pair(2_000, seed), **{WEIGHT[side]: weights}) < 0.5


def test_too_few_effective_rows_give_no_correction():
    sim, data = pair(150)
    with pytest.warns(UserWarning, match="count as 1 .* can learn nothing"):
        qmap = fit(sim, data, data_weight=np.r_[1e9, np.ones(149)])
    assert qmap.map_events(sim)["y"] == pytest.approx(sim["y"], abs=1e-4)


def test_weights_that_nearly_cancel_are_named():
    weights = np.where(np.arange(4_000) < 1_900, -1.0, 1.0)
    with pytest.warns(UserWarning, match="negative weights cancel 95%"):
        fit(*pair(4_000), sim_weight=weights)


@few
@given(SEEDS, st.sampled_from([-300, -10, 10, 300]), st.floats(-14, -5))
def test_rows_of_little_weight_leave_the_tails_alone(seed, shift, decades):
    sim, data = seeded_pair(3_000, seed)
    junk = {k: np.r_[v, v[:2_000] + shift * (k == "y")] for k, v in sim.items()}
    qmap = fit(junk, data, sim_weight=np.r_[np.ones(3_000), np.full(2_000, 10**decades)])
    place = {"a": np.zeros(3), "b": np.ones(3)}
    events = place | {"y": response(place, np.array([-6.0, 0.0, 6.0]), SIM)}
    low, middle, high = qmap.cdf(events, "sim")["y"]
    assert (low, high) == pytest.approx((0, 1), abs=0.002)
    assert middle == pytest.approx(0.5, abs=0.04)
