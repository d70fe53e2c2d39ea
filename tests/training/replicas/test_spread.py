"""The replicas' spread, against the textbook error of a sample's mean, share or quantile."""

import numpy as np
import pytest
from fit_samples import PLAIN, fit, pair
from fit_steps import sample_of, searched_model
from scipy import stats

import pyqmap
from pyqmap._training.additive.regression import Scope
from pyqmap._training.replicas.chance import Chance
from pyqmap._training.replicas.folding import trees_of
from pyqmap._training.replicas.functions import FunctionErrors, WholeFit

ROWS, REPLICAS = 6_000, 60
SCORES = stats.norm.ppf((np.arange(4_000) + 0.5) / 4_000)
KEY = np.arange(len(SCORES))


def spread(qmap, measure, **columns):
    results = (own.map_events(columns, key=KEY)["y"] for own in qmap.replicas)
    return np.std(list(map(measure, results)), ddof=1)


def fitted(sim, data, **options):
    return pyqmap.fit(sim, data, y="y", replicas=REPLICAS, threads=1, **options)


def normal(seed, size=ROWS):
    return np.random.default_rng(seed).standard_normal(size)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_mean_has_the_error_of_both_samples(unit):
    qmap = fitted({"y": unit * normal(0)}, {"y": unit * (1 + 2 * normal(1, ROWS // 3))})
    expected = 2 * unit * np.sqrt(1 / ROWS + 3 / ROWS)
    assert spread(qmap, np.mean, y=unit * SCORES) == pytest.approx(expected, rel=0.3)


def test_the_turn_of_an_angle_has_the_error_of_both_samples():
    """The fit turns each sample to its own mean direction, after which they seem to agree."""
    sim, data = ({"y": (0.5 * normal(0, 2_000) + turn) % (2 * np.pi)} for turn in (0, 0.3))
    qmap = pyqmap.fit(sim, data, y=pyqmap.Target("y", period=2 * np.pi), replicas=40, threads=1)
    found = spread(qmap, lambda y: np.angle(np.exp(1j * y).sum()), y=0.5 * SCORES)
    assert found == pytest.approx(0.5 * np.sqrt(2 / 2_000), rel=0.3)


def test_a_longer_tail_has_the_binomial_error_of_its_share():
    z = normal(1)
    qmap = fitted({"y": normal(0)}, {"y": z + 2 * np.maximum(z - 2, 0) + 0.2})
    found = spread(qmap, lambda y: np.mean(y > 3.2), y=SCORES)
    assert found == pytest.approx(np.sqrt(2 * 0.01 / ROWS), rel=0.35)


def test_a_subtracted_background_widens_the_error_where_it_lies():
    """It holds 60 times the signal's highest 1%, and nothing below the middle."""
    background = 2 + np.abs(normal(2, 3_600)) / 2
    data = {"y": np.r_[np.sinh(np.arcsinh(normal(1)) + 0.2), background + 0.9]}
    weights = np.r_[np.ones(ROWS), np.resize([1, -1], 3_600)]
    qmap = fitted({"y": normal(0)}, data, data_weight=weights)
    low, high = np.sinh(np.arcsinh([-2.33, 2.33]) + 0.2)
    of_low = spread(qmap, lambda y: np.mean(y < low), y=SCORES)
    assert of_low == pytest.approx(np.sqrt(2 * 0.01 / ROWS), rel=0.4)
    assert spread(qmap, lambda y: np.mean(y > high), y=SCORES) > 2 * of_low


def test_the_share_on_an_atom_has_a_binomial_error():
    qmap = fitted({"y": np.maximum(normal(0), 0)}, {"y": np.maximum(normal(1) + 0.3, 0)})
    found = spread(qmap, lambda y: np.mean(y == 0), y=np.maximum(SCORES, 0))
    # The events on the atom stay there with the chance 0.38 / 0.5.
    assert found == pytest.approx(0.38 * np.sqrt((0.62 / 0.38 + 1) / ROWS), rel=0.3)


def test_a_count_stays_whole_and_has_the_error_of_its_mean():
    rng = np.random.default_rng(0)
    qmap = fitted({"y": rng.poisson(4, ROWS)}, {"y": rng.poisson(5, ROWS)})
    counts = stats.poisson.ppf(stats.norm.cdf(SCORES), 4).astype(int)
    assert qmap.replicas[0].map_events({"y": counts}, key=KEY)["y"].dtype == counts.dtype
    assert spread(qmap, np.mean, y=counts) == pytest.approx(np.sqrt(10 / ROWS), rel=0.3)


@pytest.mark.parametrize("count", [5, 60])
def test_each_value_of_a_category_has_the_error_of_its_own_rows(count):
    codes, shifts = np.arange(ROWS) % count, normal(5, count)
    labels = np.array([f"module {code}" for code in range(count)])
    sim, data = {"y": normal(0)}, {"y": normal(1) + shifts[codes]}
    qmap = fitted(sim | {"m": labels[codes]}, data | {"m": labels[codes]}, x="m")
    found = spread(qmap, np.mean, m=np.full(len(SCORES), labels[3]), y=SCORES)
    assert 0.6 < found / np.sqrt(2 * count / ROWS) < 1.3  # the simulation's values are all alike


def test_a_slope_that_the_fit_left_out_is_in_the_error():
    a = np.linspace(-1, 1, ROWS)
    sim, data = (z - np.polyval(np.polyfit(a, z, 3), a) + a for z in map(normal, (0, 1)))
    qmap = fitted({"a": a, "y": sim}, {"a": a, "y": data + 0.5 + 0.05 * a}, x="a")
    ends = dict.fromkeys(["a", "y"], np.resize([-1.0, 1.0], len(SCORES)))
    assert np.ptp(qmap.map_events(ends)["y"] - ends["y"]) < 0.01
    found = spread(qmap, lambda y: y[1] - y[0], **ends)
    assert found == pytest.approx(2 * np.sqrt(2 / ROWS / np.var(a)), rel=0.35)


def test_a_term_that_no_row_measures_has_a_bounded_error():
    """Two inputs are correlated, so their product's table has no rows far from its diagonal."""
    a, apart, z = normal(0, (3, ROWS))
    b = a + 0.7 * apart
    model = searched_model(sample_of(np.c_[a, b], a * b + z))
    location, curvature = model.location, model.location_curvature()
    location.priors = {block: 1e4 * prior for block, prior in location.priors.items()}
    sums = location.sums(Scope.MAIN_EFFECTS)
    scores = next(model.objectives()).scores
    gradient = sums.gradient(model.pool.total(lambda c: sums.of(c, scores(c))), curvature)
    errors = FunctionErrors(location, gradient, curvature, {0, 1}, WholeFit(model.pool.sizes, {}))
    [error] = errors.drawn(Chance(np.random.default_rng(0)), np.eye(1), centred=True)
    trees = trees_of(*error.parts)
    assert any(len(set(tree.feature)) == 2 for tree in trees)
    assert max(np.abs(tree.value).max() for tree in trees) < 3


def test_replicas_keep_the_maps_limits_and_orderings():
    def sample(seed, power):
        rng = np.random.default_rng(seed)
        a = rng.uniform(1, 2, 2_000)
        return {"a": a, "y": a + rng.uniform(0, 1, 2_000) ** power, "top": 3.7 * rng.random(2_000)}

    sim, data = sample(0, 2), sample(1, 1.5)
    qmap = pyqmap.fit(sim, data, x="a", y=["y", "top"], replicas=5, threads=1)
    for replica in qmap.replicas:
        results = replica.map_events(sim)
        assert replica.targets == qmap.targets
        assert (results["y"] >= sim["a"]).all()
        assert 0 <= results["top"].min() < results["top"].max() < 3.701


@pytest.mark.parametrize("learner", [pyqmap.Trees(), PLAIN], ids=["drawn", "fitted anew"])
def test_replicas_differ_from_the_map_and_do_not_change_it(learner):
    sim, data = pair(1_000)
    alone, qmap = (fit(sim, data, learner=learner, replicas=count) for count in (0, 2))
    of_alone, of_map, *others = (own.map_events(sim)["y"] for own in (alone, qmap, *qmap.replicas))
    assert alone.replicas == ()
    assert np.array_equal(of_alone, of_map)
    assert 0.02 < np.std(others[0] - others[1]) < 0.6


@pytest.mark.parametrize("replicas", [-1, 2.5, True, 10**6])
def test_fit_checks_the_number_of_replicas(replicas):
    with pytest.raises(ValueError, match=r"replicas is .*; use a whole number"):
        fit(*pair(50), replicas=replicas)
