import pickle

import awkward as ak
import numpy as np
import pytest
import torch
from scipy.stats import norm

import pyqmap
from pyqmap import SQR, Target, Trees, fit_quantiles

pytestmark = pytest.mark.slow

QUICK = SQR(hidden=(16, 16), steps=300, batch_size=512, learning_rate=0.02)


class Line(torch.nn.Module):
    """Can give the true quantiles. It starts with them in the wrong order."""

    def __init__(self):
        super().__init__()
        self.numbers = torch.nn.Parameter(torch.tensor([0.0, 0.0, -0.5, 0.0]))
        self.dropout = torch.nn.Dropout(1e-3)

    def forward(self, x, tau):
        assert x.dtype == tau.dtype == torch.float32
        a, b, c, d = self.numbers
        return self.dropout(a + b * x[:, 0] + (c + d * x[:, 0]) * torch.special.ndtri(tau))


def simulate(n, rng):
    x = rng.uniform(0, 2, n)
    return {"x": x, "y": 1 + 2 * x + (0.5 + 0.5 * x) * rng.normal(size=n)}


def exact(table, alphas):
    x = table["x"][:, None]
    return 1 + 2 * x + (0.5 + 0.5 * x) * norm.ppf(alphas)


def covered(model, table, coverage):
    low, high = model.interval(table, coverage)
    return np.mean((low <= table["y"]) & (table["y"] <= high))


TRAINING, HELD_OUT, FRESH = (simulate(15_000, np.random.default_rng(seed)) for seed in range(3))
FITS = {
    "trees": (TRAINING, Trees()),
    "network": (TRAINING, QUICK),
    "sampler": (simulate, QUICK),
    "own network": (simulate, SQR(network=Line(), steps=400, learning_rate=0.05)),
}


@pytest.fixture(scope="module", params=FITS)
def model(request):
    table, learner = FITS[request.param]
    return fit_quantiles(table, x="x", y="y", learner=learner)


@pytest.fixture(scope="module")
def undertrained():
    return fit_quantiles(TRAINING, x="x", y="y", learner=SQR(network=Line(), steps=1))


def test_predictions_are_close_to_the_exact_quantiles(model):
    alphas = [0.9, 0.037, 0.5, 0.62]
    assert model.predict(FRESH).shape == (15_000, 21)
    assert np.sqrt(np.mean((model.predict(FRESH, alphas) - exact(FRESH, alphas)) ** 2)) < 0.07


def test_predictions_never_cross(model, undertrained):
    table, alphas = {"x": np.linspace(-50, 50, 300)}, np.linspace(0.01, 0.99, 200)
    for each in model, undertrained:
        assert (np.diff(each.predict(table, alphas)) >= 0).all()


def test_intervals_are_central_and_cover(model):
    np.testing.assert_allclose(
        np.column_stack(model.interval(FRESH, 0.98)), model.predict(FRESH, [0.01, 0.99])
    )
    for coverage in 0.2, 0.68, 0.95:
        assert covered(model, FRESH, coverage) == pytest.approx(coverage, abs=0.02)


def test_the_history_ends_near_the_least_possible_loss(model):
    step, loss = model.history["step"], model.history["loss"]
    assert step[0] == 0
    assert (np.diff(step) > 0).all()
    assert loss.shape == step.shape
    assert 0.23 < loss[-1] < min(0.29, loss[0])


def test_a_bad_row_gives_nan_and_empty_tables_work(model):
    predicted = model.predict({"x": [1.0, np.nan, np.inf]}, 0.5)
    assert np.isnan(predicted).tolist() == [[False], [True], [True]]
    assert model.predict({"x": []}).shape == (0, 21)


def test_jagged_tables_keep_their_lists(model):
    low, _ = model.interval({"x": ak.Array([[0.5, None], [], [1.5]])}, 0.5)
    first, last = model.interval({"x": [0.5, 1.5]}, 0.5)[0]
    assert low.tolist() == [[first, None], [], [last]]


def test_none_in_any_input_gives_none():
    table = TRAINING | {"u": FRESH["x"]}
    model = fit_quantiles(table, x=["x", "u"], y="y", learner=SQR(steps=1))
    jagged = {"x": ak.Array([[None, 1.0, 1.0]]), "u": ak.Array([[1.0, None, 1.0]])}
    assert ak.is_none(model.predict(jagged), axis=1).tolist() == [[True, True, False]]


def test_it_pickles(model):
    model = model.conformalize(HELD_OUT)
    clone = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(clone.interval(FRESH, 0.9), model.interval(FRESH, 0.9))


def test_conformalizing_mends_any_model_and_leaves_the_old_one(undertrained):
    mended = undertrained.conformalize(HELD_OUT)
    for coverage in 0.1, 0.5, 0.9, 0.99:
        assert covered(undertrained, FRESH, coverage) < coverage / 2
        assert covered(mended, FRESH, coverage) == pytest.approx(coverage, abs=0.015)


@pytest.mark.parametrize(
    ("rows", "coverage", "inside"), [(9, 0.9, 9), (19, 0.9, 18), (99, 0.07, 7), (10, 0.5, 6)]
)
def test_the_margin_is_the_right_order_statistic(model, rows, coverage, inside):
    held_out = {"x": HELD_OUT["x"][:rows], "y": HELD_OUT["y"][:rows]}
    low, high = model.conformalize(held_out).interval(held_out, coverage)
    distances = np.sort(np.maximum(low - held_out["y"], held_out["y"] - high))
    assert distances[inside - 1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("rows", [0, 8])
def test_too_few_rows_give_an_infinite_interval(model, rows):
    few = model.conformalize({name: column[:rows] for name, column in HELD_OUT.items()})
    np.testing.assert_array_equal(few.interval({"x": [1.0]}, 0.9), [[-np.inf], [np.inf]])


def test_a_negative_margin_never_turns_an_interval_inside_out(model):
    on_median = {"x": np.full(50, 2.0), "y": np.full(50, 5.0)}
    low, high = model.conformalize(on_median).interval(FRESH, 0.9)
    assert (low <= high).all()
    assert (low == high).any()


def test_trees_interpolate_between_their_levels_and_raise_beyond():
    model = fit_quantiles(TRAINING, x="x", y="y", alphas=[0.2, 0.6])
    np.testing.assert_allclose(
        model.predict(FRESH, [0.3])[:, 0], model.predict(FRESH) @ [0.75, 0.25]
    )
    with pytest.raises(ValueError, match=r"alphas\[1\] is 0.7.*from 0.2 to 0.6"):
        model.predict(FRESH, [0.5, 0.7])
    with pytest.raises(ValueError, match=r"coverage is 0.5.*0.75"):
        model.interval(FRESH, 0.5)


@pytest.mark.parametrize("learner", [Trees(), QUICK], ids=["trees", "network"])
def test_bounds_a_constant_target_and_no_inputs(learner):
    model = fit_quantiles(TRAINING, x=(), y=Target("y", bounds=(1, None)), learner=learner)
    expected = np.maximum(np.quantile(TRAINING["y"], pyqmap.ALPHAS), 1)
    np.testing.assert_allclose(model.predict(FRESH)[0], expected, atol=0.05)
    constant = fit_quantiles(TRAINING | {"y": np.full(15_000, 3)}, x="x", y="y", learner=learner)
    assert (constant.predict(FRESH) == 3).all()


@pytest.mark.parametrize("name", FITS)
def test_signed_weights(name):
    def polluted(n, rng):
        table, kind = simulate(n, rng), rng.choice(3, n, p=[0.7, 0.15, 0.15])
        return table | {"y": table["y"] + 3 * (kind > 0), "w": 1e-7 * np.array([1, 1, -1])[kind]}

    table, learner = FITS[name]
    table = polluted if callable(table) else polluted(30_000, np.random.default_rng(0))
    model = fit_quantiles(table, x="x", y="y", weight="w", learner=learner, alphas=[0.5, 0.8])
    assert np.abs(model.predict(FRESH) - exact(FRESH, [0.5, 0.8])).mean() < 0.1


def test_a_label_that_the_first_draw_lacked_is_named():
    def sampler(n, rng):
        return {"x": rng.choice(["a", "b", "late" if n == 50 else "a"], n), "y": rng.normal(size=n)}

    with pytest.warns(UserWarning, match="'x' the labels 'late', which were not in its first"):
        model = fit_quantiles(sampler, x="x", y="y", learner=SQR(steps=5, batch_size=50))
    with pytest.raises(ValueError, match="'late'"):
        model.predict({"x": ["late"]})


def test_the_sampler_is_called_at_every_step_and_its_bad_rows_get_one_warning():
    sizes = []

    def sampler(n, rng):
        sizes.append(n)
        table = simulate(n, rng)
        table["y"][0] = np.nan
        return table

    with pytest.warns(
        UserWarning, match=r"22 of \d+ rows of the sampler's table \(22 in 'y'\)"
    ) as caught:
        fit_quantiles(sampler, x="x", y="y", learner=SQR(steps=20, batch_size=50))
    assert sizes.count(50) == 20
    assert len(caught) == 1


def test_training_stops_once_it_no_longer_improves():
    few = {name: column[:200] for name, column in TRAINING.items()}
    model = fit_quantiles(few, x="x", y="y", learner=SQR(hidden=8, steps=10**9))
    assert model.history["step"][-1] < 2000


def test_the_users_network_is_copied_and_the_seed_decides():
    network, state = Line(), torch.get_rng_state()
    learner = SQR(network=network, steps=20)
    first, again, other = (
        fit_quantiles(simulate, x="x", y="y", learner=learner, seed=seed).predict(FRESH, 0.3)
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert torch.equal(network.numbers, Line().numbers)
    assert network.training
    assert torch.equal(torch.get_rng_state(), state)


def test_a_network_with_lazy_layers_running_statistics_and_a_frozen_index():
    class Layers(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.picked = torch.nn.Parameter(torch.tensor([0]), requires_grad=False)
            self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.LazyLinear(1))

        def forward(self, x, tau):
            return self.layers(torch.column_stack([x[:, self.picked], tau]))[:, 0]

    learner = SQR(network=Layers(), steps=150, batch_size=256, learning_rate=0.1)
    medians = fit_quantiles(simulate, x="x", y="y", learner=learner).predict({"x": [0.5, 1]}, 0.5)
    np.testing.assert_allclose(medians[:, 0], [2, 3], atol=0.15)


@pytest.mark.parametrize("learner", [Trees(), QUICK], ids=["trees", "SQR"])
@pytest.mark.parametrize(("seed", "atom"), [(0, -999.0), (1, 2.5), (2, 999.0)])
def test_an_atom_takes_its_share_of_the_levels(learner, seed, atom):
    """At either end or in the middle, with a share from 0.3 to 0.7."""

    def mixed(x, rng):
        is_atom = rng.random(len(x)) < 0.3 + 0.2 * x
        return np.where(is_atom, atom, 1 + 2 * x + (0.5 + 0.5 * x) * rng.normal(size=len(x)))

    rng, levels = np.random.default_rng(seed), np.linspace(0.03, 0.97, 30)
    x, at = rng.uniform(0, 2, 15_000), np.array([0.2, 1.0, 1.8])
    model = fit_quantiles({"x": x, "y": mixed(x, rng)}, x="x", y="y", learner=learner)
    for place, quantiles in zip(at, model.predict({"x": at}, levels), strict=True):
        true = np.sort(mixed(np.full(50_000, place), rng))
        least, most = (true.searchsorted(quantiles, end) / 50_000 for end in ("left", "right"))
        assert np.maximum(least - levels, levels - most).max() < 0.035
        assert np.mean(quantiles == atom) == pytest.approx(0.3 + 0.2 * place, abs=0.08)
        assert (np.diff(quantiles) >= 0).all()


def test_levels_between_the_fitted_ones_avoid_a_gap():
    rng = np.random.default_rng(0)
    x = rng.random(10_000)
    y = rng.normal(x + 50 * (rng.random(10_000) < 0.27))
    model = fit_quantiles({"x": x, "y": y}, x="x", y="y")
    quantiles = model.predict({"x": [0.5]}, np.linspace(0.7, 0.75, 50))
    assert np.mean((quantiles > 6) & (quantiles < 45)) < 0.05


class Column(Line):
    def forward(self, x, tau):
        return super().forward(x, tau)[:, None]


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"table": simulate}, TypeError, r"table is a function.*SQR\(\)"),
        ({"table": simulate, "learner": QUICK, "weight": [1.0]}, TypeError, "name a column"),
        ({"table": lambda n, rng: {"x": [1]}, "learner": QUICK}, ValueError, "no column 'y'"),
        ({"y": ["y"]}, TypeError, "one column name"),
        ({"y": "x"}, ValueError, "more than once"),
        ({"y": Target("y", step=1)}, ValueError, "only maps have steps"),
        ({"y": Target("y", atom=0), "learner": SQR(network=Line())}, ValueError, "has no atoms"),
        ({"weight": -np.ones(15_000)}, ValueError, "must be positive"),
        ({"learner": SQR(network=Column())}, ValueError, r"shape \(n,\)"),
        ({"learner": SQR(network=Line().requires_grad_(False))}, ValueError, "no parameter"),
    ],
)
def test_bad_arguments(arguments, kind, message):
    with pytest.raises(kind, match=message):
        fit_quantiles(**{"table": TRAINING, "x": "x", "y": "y"} | arguments)


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_bad_coverage(undertrained, coverage):
    with pytest.raises((ValueError, TypeError), match="coverage is"):
        undertrained.interval(FRESH, coverage)


def test_held_out_rows_that_are_not_finite_are_dropped_with_a_warning(undertrained):
    with pytest.warns(UserWarning, match=r"1 of 3 rows of held_out \(1 in 'x'\)"):
        model = undertrained.conformalize({"x": [1, np.nan, 2], "y": [1, 2, 3]})
    assert "on 2 rows" in repr(model)


def test_rounding_never_drops_a_discrete_value_from_a_conformal_interval(undertrained):
    for value in np.linspace(-30, 30, 41) / 7:
        ties = {"x": np.ones(20), "y": np.full(20, value)}
        assert covered(undertrained.conformalize(ties), ties, 0.9) == 1


def test_conformalizing_again_replaces_the_margins(undertrained):
    first = undertrained.conformalize({"x": [], "y": []})
    assert np.isinf(first.interval(FRESH, 0.9)).all()
    assert covered(first.conformalize(HELD_OUT), FRESH, 0.9) == pytest.approx(0.9, abs=0.015)


def test_a_network_reaches_past_any_number_of_fitted_levels():
    alphas = np.linspace(0.4, 0.6, 1000)
    model = fit_quantiles(TRAINING, x=(), y="y", learner=QUICK, alphas=alphas)
    expected = np.quantile(TRAINING["y"], [0.1, 0.9])
    np.testing.assert_allclose(model.predict(FRESH, [0.1, 0.9])[0], expected, atol=0.02)
