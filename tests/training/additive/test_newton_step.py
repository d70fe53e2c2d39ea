"""The pieces of one Newton step, against textbook formulas and explicit design matrices."""

import numpy as np
import pytest
from fit_steps import first_model, sample_of, uniform_sample
from scipy import special, stats

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT
from pyqmap._training.additive.function import loadings_for
from pyqmap._training.additive.gradient import GradientSums
from pyqmap._training.additive.posterior import Posterior
from pyqmap._training.additive.regression import Scope
from pyqmap._training.additive.screening import promising
from pyqmap._training.additive.search import find_effects
from pyqmap._training.additive.shrinkage import Shrinkage, shrunk


def gradient_of_values(model, fine, coarse=()):
    """For the loss `(t - f)² / 2`, at `f = 0`."""
    sums = GradientSums(list(fine), list(coarse))
    return sums.gradient(model.pool.total(lambda c: sums.of(c, c.values)), model.unit_curvature)


def test_sums_over_chunks_are_those_of_the_design_matrix(monkeypatch):
    monkeypatch.setattr(constants, "CHUNK_ROWS", 300)
    rng = np.random.default_rng(0)
    features = rng.integers(0, [3, 4], (1_000, 2)) * 1.0  # so each value has its own coefficient
    model = first_model(sample_of(features, rng.normal(size=1_000), rng.uniform(1, 2, 1_000)))
    effects = [CONSTANT, *model.candidates.main_effects()]
    effects += model.candidates.interactions([], everywhere=True)
    weights, values = np.hstack(model.pool.gather(lambda c: [c.weights, c.values]))
    a, b = features.T.astype(int)
    design = np.c_[np.ones(1_000), np.eye(3)[a], np.eye(4)[b], np.eye(12)[4 * a + b]]

    scores = gradient_of_values(model, effects).scores
    assert np.hstack([scores[e][0] for e in effects]) == pytest.approx(weights * values @ design)
    [matrix] = Curvature(model.pool, lambda chunk: chunk.values**2).matrix(effects)
    assert matrix == pytest.approx((design.T * weights * values**2) @ design)


def test_a_step_cannot_overshoot_where_rows_crowd_a_corner_of_a_cell():
    rng = np.random.default_rng(0)
    first = rng.normal(size=5_000)
    features = np.exp([first, first + 0.1 * rng.normal(size=5_000)]).T
    model = first_model(sample_of(features, rng.normal(size=5_000), np.ones(5_000)))
    [chunk] = model.pool.gather(lambda chunk: chunk)
    pair = model.candidates.effect(*model.candidates._pair_factors.values())
    design = pair.table(np.eye(pair.size))[:, np.ravel_multi_index(*pair.cells(chunk, False))]
    [matrix] = model.unit_curvature.matrix([CONSTANT, pair])
    assert np.linalg.eigvalsh(matrix[1:, 1:] - design @ design.T).min() > -1e-8


@pytest.mark.parametrize("copies", [1, 4])
def test_the_dispersion_is_the_variance_times_the_copies(copies):
    sample = uniform_sample(5_000, lambda x, z: z)
    tiled = np.tile(sample.features, (copies, 1)), np.tile(sample.values, copies)
    gradient = gradient_of_values(
        first_model(sample_of(*tiled, np.ones(5_000 * copies))), [CONSTANT]
    )
    assert gradient.dispersion == pytest.approx([copies], rel=0.08)


def test_the_common_part_is_the_mean_by_precision():
    common, difference = np.linalg.solve(loadings_for(np.array([3.0, 1.0])), [10, 14])
    assert (common, difference) == pytest.approx((11, 4))


@pytest.mark.parametrize("size", [0.0, 1.0, 30.0])
def test_the_evidence_is_a_ratio_of_gaussian_densities(size):
    rng = np.random.default_rng(0)
    root, priors, measured = rng.normal(size=(3, 3)), rng.normal(size=(2, 3, 2)), size * np.r_[1:4]
    information = root @ root.T + np.eye(3)
    noise, steps = np.linalg.inv(information), np.arange(constants.AMPLITUDES)
    logs = []
    for prior in priors:
        unit = prior @ prior.T / np.linalg.eigvalsh(prior.T @ information @ prior).max()
        for covariance in noise + 10 ** (steps / 2)[:, None, None] * unit:
            spread = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
            logs.append(stats.multivariate_normal(cov=spread).logpdf(measured))
    odds = np.tile(constants.AMPLITUDE_ODDS**steps, 2)
    expected = special.logsumexp(logs, b=odds / odds.sum())
    expected -= stats.multivariate_normal(cov=noise).logpdf(measured)
    found = Shrinkage(priors, information, information).evidence(information @ measured)
    assert found == pytest.approx(expected, rel=1e-4)


def test_noise_is_shrunk_and_a_clear_signal_is_not():
    one = np.ones((1, 1))
    assert abs(shrunk(np.array([0.5]), one, one[None])) < 0.1
    assert shrunk(np.array([30.0]), one, one[None]) == pytest.approx([30], abs=0.1)


def test_the_posterior_mean_is_a_ridge_regression():
    rng = np.random.default_rng(0)
    [curve, _] = first_model(uniform_sample(200, lambda x, z: z)).candidates.main_effects()
    design = np.c_[np.ones(50), rng.normal(size=(50, curve.size))]
    values = rng.normal(3, 1, 50)
    prior = {(curve, 0): np.eye(curve.size) / 5}
    posterior = Posterior([CONSTANT, curve], design.T @ design, values @ design, prior)
    ridge = np.diag([0] + [25] * curve.size)
    assert posterior.mean() == pytest.approx(
        np.linalg.solve(design.T @ design + ridge, values @ design), abs=1e-8
    )


def test_screening_finds_the_true_effects_and_no_others():
    model = first_model(uniform_sample(8_000, lambda x, z: z + x[0] + x[1] * x[2], inputs=4))
    gradient = gradient_of_values(model, *model.location.sums(Scope.ALL_PAIRS)[:2])
    effects = [effect for effect in gradient.scores if effect.factors]
    needed = model.candidates.needed_evidence
    chosen = promising(effects, gradient, model.unit_curvature, np.ones((1, 1)), needed)
    assert [[factor.feature for factor in effect.factors] for effect in chosen] == [[0], [1, 2]]


def test_one_step_solves_a_least_squares_problem():
    sample = uniform_sample(8_000, lambda x, z: np.sin(4 * x[0]) + x[0] * x[1] + 0.2 * z)
    model = first_model(sample)
    [chunk] = model.pool.gather(lambda chunk: chunk)
    gradient = gradient_of_values(model, *model.location.sums(Scope.ALL_PAIRS)[:2])
    model.location.step(gradient, model.unit_curvature)
    assert np.std(chunk.values - model.location.function(chunk)) == pytest.approx(0.2, abs=0.015)


def test_judging_by_halves_is_judging_one_block_after_another():
    rng = np.random.default_rng(0)
    curves = first_model(uniform_sample(200, lambda x, z: z, inputs=5)).candidates.main_effects()
    design = np.c_[np.ones(400), rng.normal(size=(400, sum(curve.size for curve in curves)))]
    design[:, 1:] += rng.normal(size=(400, 1))
    values = design[:, 1:20].sum(axis=1) + rng.normal(size=400)
    blocks, given = [(curve, 0) for curve in curves], (design.T @ design, values @ design)
    together, singly = (Posterior([CONSTANT, *curves], *given, {}) for _ in range(2))
    for _ in range(2):
        expected = {block: singly.judge([block], lambda _: 2)[block] for block in blocks}
        assert together.judge(blocks, lambda _: 2) == pytest.approx(expected, rel=1e-6)
    assert together.mean() == pytest.approx(singly.mean(), abs=1e-7)
    assert len(together.priors) > 2


def test_a_search_whose_steps_are_too_long_does_not_diverge():
    model = first_model(uniform_sample(8_000, lambda x, z: z + x[0]))
    model.location_curvature = lambda: Curvature(model.pool, lambda chunk: 0.2)
    find_effects(model, Scope.MAIN_EFFECTS)
    [chunk] = model.pool.gather(lambda chunk: chunk)
    assert np.std(chunk.values - model.location.function(chunk)) == pytest.approx(1, abs=0.04)
