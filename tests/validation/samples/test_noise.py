"""Each stated error against the scatter of many samples, where weights cancel a background."""

import numpy as np
import pytest
from closure_cases import built_map, closure_metrics, samples, unweighted

from pyqmap._validation.checks.measures import statistics
from pyqmap._validation.checks.measures.bands import band_and_error
from pyqmap._validation.checks.measures.efficiency import Efficiency
from pyqmap._validation.checks.measures.outcomes import Outcomes
from pyqmap._validation.samples.bins import bin_weights
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Weighted

N = 1500


def subtracted(rng, place, sideband=-1.0):
    """Normal values, with as many of a background at `place`, and the sideband that cancels it."""
    n_background = round(N * (1 - 1 / sideband))
    values = np.r_[rng.normal(size=N), rng.normal(place, 0.3, n_background)]
    signs = np.where(rng.random(n_background) < N / n_background, 1, sideband)
    return Weighted(values, np.r_[np.ones(N), signs])


def of_a_cut(sim, data):
    after, observed = (Outcomes.of(own.values > 1, own.weights) for own in (sim, data))
    found = Efficiency(BeforeAfterData(after, after, observed), 0.05)
    return found.shares.data, found.errors.data


def of_a_bin(_, data):
    shares, errors = bin_weights((data.values > 1).astype(int), data.weights, 2).shares()
    return shares[1], errors[1]


def of_a_quantile(_, data):
    return band_and_error(data)[:, 2]


def of_the_auc(sim, data):
    return statistics.auc(sim, data), statistics.auc_error(sim, data)


def of_a_correlation(sim, data):
    other = np.r_[sim.values[:N], data.values[N:][::-1]]
    matrix, variances = statistics.rank_correlations([data.values, other], data.weights)
    return matrix[0, 1], np.sqrt(variances[0, 1])


@pytest.mark.parametrize("place", [-2, 0, 2])
@pytest.mark.parametrize(
    "measure", [of_a_cut, of_a_bin, of_a_quantile, of_the_auc, of_a_correlation]
)
def test_an_error_is_the_scatter_wherever_the_background_lies(measure, place):
    rng = np.random.default_rng(0)
    pairs = ((unweighted(rng.normal(size=N)), subtracted(rng, place)) for _ in range(150))
    values, errors = np.transpose([measure(*pair) for pair in pairs])
    assert np.median(errors) == pytest.approx(np.std(values), rel=0.2)


@pytest.mark.parametrize("sideband", [-1, -0.5])
@pytest.mark.parametrize("is_in_sim", [False, True])
def test_a_cut_under_the_background_fails_no_more_often_than_it_may(sideband, is_in_sim):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        pair = unweighted(rng.normal(size=N)), subtracted(rng, 2.5, sideband)
        outcomes = [Outcomes.of(own.values > 2.2, own.weights) for own in pair]
        sim, data = outcomes[::-1] if is_in_sim else outcomes
        verdicts.append(Efficiency(BeforeAfterData(sim, sim, data), 0.05).verdict)
    assert verdicts.count("fail") <= 15
    assert "pass" not in verdicts  # 21 events remain of 2,500, whose noise is about 45


def with_background(seed, **moved):
    """Half of the data is background, whose columns lie elsewhere by `moved`."""
    sim, data = samples(2000, "same", seed)
    background = samples(4000, "same", seed + 100)[1]
    data = {name: np.r_[data[name], background[name] + moved.get(name, 0)] for name in data}
    signs = np.random.default_rng(seed).choice([1.0, -1.0], 4000)
    return sim, data | {"w": np.r_[np.ones(2000), signs]}


@pytest.mark.parametrize("seed", range(3))
def test_a_true_map_passes_with_a_background_in_its_tail(seed):
    found = closure_metrics(built_map(), *with_background(seed, y=6), data_weight="w")
    assert found["verdict"] == "pass"
    assert {tail["verdict"] for tail in found["columns"]["y"]["tails"]["high"]} <= {"undecided"}


def test_a_wrong_map_still_fails_with_a_background():
    found = closure_metrics(built_map(shift=1.2), *with_background(0, y=6), data_weight="w")
    assert found["columns"]["y"]["verdict"] == "fail"


def test_background_beyond_the_simulation_is_no_unchecked_data():
    found = closure_metrics(built_map(), *with_background(0, z=6), data_weight="w")
    assert found["verdict"] == "pass"
    assert found["events"]["uncovered_share"]["data"] < 0.1
