"""Weights count with their sign, and nothing depends on units."""

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, errors, fit, pair, response, rms, rows, sample

import pyqmap

LEARNERS = pytest.mark.parametrize("learner", [pyqmap.Trees(), PLAIN], ids=["shared", "plain"])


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
