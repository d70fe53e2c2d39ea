"""Each step of docs/default-fit.md, on a sample whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from fit_samples import rms
from fit_steps import RUN, chunks_of, first_model, searched_model, uniform_sample
from scipy import special, stats

from pyqmap._model import ALPHAS
from pyqmap._training.additive.export import export
from pyqmap._training.additive.lookup import Lookup
from pyqmap._training.additive.pool import Pool
from pyqmap._training.additive.search import find_trees
from pyqmap._training.edges.jumps import jump_chi_squares
from pyqmap._training.flexible.boosting import TreeGrower
from pyqmap._training.rows.source import Source
from pyqmap._training.shapes.base import exact_base, residual_quantiles, shrunk_base
from pyqmap._training.shapes.modes import Modes, with_neighbours
from pyqmap._training.shapes.pinball import Pinball
from pyqmap._training.shapes.principal import principal_shapes
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._training.shapes.refinement import Refinement
from pyqmap._training.start.censoring import uncensored
from pyqmap._training.start.transforms import BrokenLine, Formula
from pyqmap._training.start.trial import Trials
from pyqmap._training.trees.shares import fit_shares

LEVELS = np.array(ALPHAS)
SCORES = stats.norm.ppf(LEVELS)
NORMAL_MODES = Modes(LEVELS, stats.norm.ppf(with_neighbours(LEVELS)), 0.2)


def without_shapes(first, base):
    functions = first.location.function, first.log_width.function
    return QuantileFunction(*functions, [], base, np.zeros((0, len(LEVELS))))


@pytest.mark.parametrize(
    "transform",
    [
        Formula("identity", 3, 2),
        Formula("exp", -1, 2),
        Formula("exp", 9, -2),
        Formula("logistic", 0, 8),
        BrokenLine(np.array([0, 1, 3, 8.0]), np.array([-2, 0, 1, 1.5])),
    ],
)
def test_a_transform_increases_and_has_its_inverse_and_slope(transform):
    values = np.linspace(0.5, 7, 9)
    places = transform.apply(values)
    assert transform.undo(places) == pytest.approx(values)
    slopes = (transform.undo(places + 1e-6) - transform.undo(places - 1e-6)) / 2e-6
    assert np.exp(transform.log_slopes(places)) == pytest.approx(slopes)


@pytest.mark.parametrize(
    ("undo", "support", "link"),
    [
        (lambda t: t + 3.5, (0, np.inf), "identity"),
        (np.exp, (0, np.inf), "exp"),
        (special.expit, (0, 1), "logistic"),
    ],
)
def test_the_transform_that_makes_a_target_additive_wins(undo, support, link):
    sample = uniform_sample(4_000, lambda x, z: undo(x[0] + x[1] + 0.3 * z), support=support)
    assert Trials([Source(sample)], 1_000, RUN).best.transforms[0].link == link


def test_clipping_undoes_the_opening_of_a_bound():
    sample = uniform_sample(1_000, lambda x, z: np.minimum(z, 1), support=(-9, 1))
    opened = uncensored([Source(sample)])[0].pilot
    assert np.array_equal(np.minimum(opened.values, 1), sample.values)
    assert len(np.unique(opened.values)) == 1_000
    assert opened.support == (-9, np.inf)


@pytest.mark.parametrize(("other_low", "kept"), [(0.0, True), (0.1, False)])
def test_a_small_mass_keeps_its_bound_if_the_other_sample_goes_further(other_low, kept):
    sample = uniform_sample(2_000, lambda x, z: np.maximum(np.exp(z), 0.1), support=(0.1, np.inf))
    other = uniform_sample(2_000, lambda x, z: other_low + np.exp(z), support=(other_low, np.inf))
    opened, _ = uncensored([Source(sample), Source(other)])
    assert opened.pilot.support[0] == (0.1 if kept else -np.inf)


def test_the_location_and_width_are_found_despite_outliers():
    sample = uniform_sample(20_000, lambda x, z: x[0] ** 2 + x[0] * x[1] + np.exp(x[1] / 2) * z)
    sample.values[:20] = 1e9
    model = searched_model(sample)
    [chunk], (a, b) = chunks_of(model), sample.features.T
    assert rms(model.location.function(chunk) - a**2 - a * b) < 0.04
    assert rms(model.log_width.function(chunk) - b / 2) < 0.03
    assert not model.candidates.edges


def test_a_jump_has_the_chi_square_of_the_gap_between_two_means():
    means, weights = np.array([1.0, 1, 1, 3, 3]), np.array([10.0, 20, 30, 15, 25])
    found = jump_chi_squares(weights * means, weights, np.empty((5, 0)), known=[])
    assert found.argmax() == 2
    assert found.max() == pytest.approx(2**2 / (1 / 60 + 1 / 40))
    assert jump_chi_squares(weights * means, weights, np.empty((5, 0)), known=[2]).max() < 1e-6


@pytest.mark.parametrize("place", [-0.777, 0.0123, 0.5])
def test_an_edge_lies_between_the_two_rows_beside_the_true_one(place):
    sample = uniform_sample(20_000, lambda x, z: x[1] + 10 * (x[1] > place) + z)
    [edge] = searched_model(sample).candidates.edges
    assert edge.feature == 1
    assert np.array_equal(sample.features[:, 1] > edge.threshold, sample.features[:, 1] > place)


@pytest.mark.parametrize("height", [0, 4])
def test_trees_are_kept_only_for_what_the_effects_miss(height):
    def value(x, z):
        return height * (x.sum(axis=0) > 0.5) + z

    sample, held = uniform_sample(20_000, value, inputs=3), uniform_sample(2_000, value, 3, seed=1)
    model = searched_model(sample)
    [chunk], truth = chunks_of(model), height * (sample.features.sum(axis=1) > 0.5)
    before = rms(model.location.function(chunk) - truth)
    find_trees(
        model, TreeGrower(model.pool, Pool([held], model.pool.chunker, RUN), model.candidates, {})
    )
    assert bool(model.location.function.boosts) == bool(height)
    assert rms(model.location.function(chunk) - truth) <= before * (0.8 if height else 1)


def test_the_modes_of_a_normal_distribution():
    assert NORMAL_MODES.densities == pytest.approx(stats.norm.pdf(SCORES))
    assert NORMAL_MODES.basis[0] == pytest.approx(1)
    assert NORMAL_MODES.basis[1] * NORMAL_MODES.stretch_per_log_width == pytest.approx(
        SCORES, abs=0.01
    )
    assert NORMAL_MODES.duals @ NORMAL_MODES.basis.T == pytest.approx(np.eye(len(LEVELS)))


def test_the_pinball_loss_and_its_scores_follow_the_formula():
    first, modes = first_model(uniform_sample(5_000, lambda x, z: 3 + 2 * z)), NORMAL_MODES
    [chunk], model = chunks_of(first), without_shapes(first, SCORES[None])
    residuals = (chunk.values - model.location(chunk)) / np.exp(model.log_width(chunk))

    def losses(base):
        u = (residuals[:, None] - base) / modes.bandwidths
        by_level = modes.bandwidths * ((LEVELS - 0.5) * u + special.huber(1, u) / 2)
        return by_level @ modes.loss_weights

    found = Pinball(modes, model.location, model.log_width).derivatives(model, 3, chunk)
    assert found.loss == pytest.approx(losses(SCORES).sum(), rel=1e-5)
    for scores, mode in zip(found.by_mode, modes.basis, strict=False):
        slopes = (losses(SCORES - 1e-6 * mode) - losses(SCORES + 1e-6 * mode)) / 2e-6
        assert scores == pytest.approx(slopes, abs=1e-4)


def skewed(x, z):
    return np.sinh(np.arcsinh(z) + 0.5 * x[0])


@pytest.fixture(scope="module")
def refined():
    first = searched_model(uniform_sample(30_000, skewed))
    rigid = without_shapes(first, residual_quantiles(first, LEVELS))
    refinement = Refinement(first, LEVELS)
    refinement.run(first.pool)
    return first, rigid, refinement.model


def quantiles(model, chunk):
    return np.array([model(chunk, level) for level in range(len(LEVELS))])


def test_refinement_finds_a_skew_that_changes_with_an_input(refined):
    first, rigid, model = refined
    [chunk] = chunks_of(first)
    truth = skewed(chunk.features.T, SCORES[:, None])
    assert rms(quantiles(model, chunk) - truth) < 0.05 < 0.12 < rms(quantiles(rigid, chunk) - truth)


def test_shapes_that_move_together_become_one(refined):
    first, _, model = refined
    [chunk] = chunks_of(first)
    thrice = replace(model, shapes=[model.shapes[0]] * 3, basis=NORMAL_MODES.basis[2:5])
    principal = principal_shapes(first.pool, thrice)
    assert len(principal.shapes) == 1
    assert quantiles(principal, chunk) == pytest.approx(quantiles(thrice, chunk), abs=1e-9)


@pytest.mark.parametrize("shape", [(2,), (700,), (2, 9), (90, 70), (2, 40, 40)])
def test_trees_look_up_their_table(shape):
    rng = np.random.default_rng(0)
    table, features = rng.normal(size=shape), list(range(len(shape)))
    thresholds = [np.sort(rng.random(length - 1)) for length in shape]
    x = rng.random((300, len(shape)))
    x[0] = [cuts[0] for cuts in thresholds]
    found = sum(
        reference.forest_values(tree, x) for tree in Lookup(features, thresholds, table).trees()
    )
    assert np.array_equal(found, table[tuple(map(np.searchsorted, thresholds, x.T))])


def test_an_exported_forest_is_nearly_its_function():
    sample = uniform_sample(10_000, lambda x, z: x[0] * x[1] + 3 * (x[0] > 0.3) + x[1] + z)
    first, parts = searched_model(sample), []
    [chunk], function = chunks_of(first), first.location.function
    exported = export(function, first.unit_curvature, parts)
    found = function.constants + reference.forest_values(*parts, sample.features)
    assert found == pytest.approx(exported.function(chunk), abs=1e-9)
    assert rms(found - function(chunk)) < 0.04


def test_the_base_puts_each_levels_share_of_the_weight_below_it(refined):
    first, _, model = refined
    [chunk] = chunks_of(first)
    model = replace(model, base=exact_base(first.pool, model, LEVELS[None]))
    assert np.mean(chunk.values < quantiles(model, chunk), axis=1) == pytest.approx(
        LEVELS, abs=2e-4
    )


@pytest.mark.parametrize(("rows", "kept"), [(100, (0, 0.3)), (1e7, (0.99, 1.01))])
def test_a_gap_between_the_bases_is_kept_only_if_the_rows_can_show_it(rows, kept):
    sample, gap = uniform_sample(100, lambda x, z: z), 0.02 + 0.02 * np.cos(3 * SCORES)
    model = without_shapes(first_model(sample, sample), np.array([SCORES, SCORES + gap]))
    base = shrunk_base(model, NORMAL_MODES, np.array([rows, rows]))
    assert kept[0] <= rms(base[1] - base[0]) / rms(gap) <= kept[1]
    assert base.mean(axis=0) == pytest.approx(SCORES + gap / 2)


def test_the_refinement_follows_the_corners_of_a_grid():
    def spread_counts(x, z):
        shares, mean = stats.norm.cdf(z), 1 + 0.5 * x[0]
        counts = stats.poisson.ppf(shares, mean)
        beyond = (stats.poisson.cdf(counts, mean) - shares) / stats.poisson.pmf(counts, mean)
        return counts + 0.5 - beyond

    first, errors = searched_model(uniform_sample(40_000, spread_counts)), []
    chunk = chunks_of(first)[0]
    truth = spread_counts(chunk.features.T, SCORES[:, None])
    for on_grid in False, True:
        refinement = Refinement(first, LEVELS, on_grid)
        refinement.run(first.pool)
        errors.append(rms((quantiles(refinement.model, chunk) - truth)[1:-1]))
    assert errors[1] < min(0.03, errors[0]), errors


def test_a_share_is_a_logistic_regression():
    def share(x):
        return special.expit(-1 + 2 * x[0] + 1.5 * (x[1] > 0.2))

    sample = uniform_sample(20_000, lambda x, z: 1.0 * (stats.norm.cdf(z) < share(x)))
    [forest], [total] = fit_shares([Source(sample)], {}, RUN)
    found = special.expit(total.bias + reference.forest_values(forest, sample.features))
    assert rms(found - share(sample.features.T)) < 0.015
