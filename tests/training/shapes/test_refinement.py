"""The modes, the pinball loss, the shapes and the base, on samples whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from fit_samples import rms
from fit_steps import chunks_of, first_model, searched_model, uniform_sample
from scipy import special, stats

from pyqmap._model import ALPHAS
from pyqmap._training.shapes.base import exact_base, without_shapes
from pyqmap._training.shapes.measured import MeasuredBase
from pyqmap._training.shapes.modes import Modes, with_neighbours
from pyqmap._training.shapes.pinball import Pinball
from pyqmap._training.shapes.principal import principal_shapes
from pyqmap._training.shapes.refinement import Refinement

LEVELS = np.array(ALPHAS)


SCORES = stats.norm.ppf(LEVELS)


NORMAL_MODES = Modes(LEVELS, stats.norm.ppf(with_neighbours(LEVELS)), 0.2)


def with_base(first, base):
    return replace(without_shapes(first, LEVELS), base=base)


def test_the_modes_of_a_normal_distribution():
    assert NORMAL_MODES.densities == pytest.approx(stats.norm.pdf(SCORES))
    assert NORMAL_MODES.basis[0] == pytest.approx(1)
    assert NORMAL_MODES.basis[1] * NORMAL_MODES.stretch_per_log_width == pytest.approx(
        SCORES, abs=0.01
    )
    assert NORMAL_MODES.duals @ NORMAL_MODES.basis.T == pytest.approx(np.eye(len(LEVELS)))


def test_the_pinball_loss_and_its_scores_follow_the_formula():
    first, modes = first_model(uniform_sample(5_000, lambda x, z: 3 + 2 * z)), NORMAL_MODES
    [chunk], model = chunks_of(first), with_base(first, SCORES[None])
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
    rigid = without_shapes(first, LEVELS)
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


def test_the_base_puts_each_levels_share_of_the_weight_below_it(refined):
    first, _, model = refined
    [chunk] = chunks_of(first)
    model = replace(model, base=exact_base(first.pool, model, LEVELS[None]))
    assert np.mean(chunk.values < quantiles(model, chunk), axis=1) == pytest.approx(
        LEVELS, abs=2e-4
    )


@pytest.mark.parametrize(("copies", "kept"), [(200, (0, 0.3)), (0.002, (0.99, 1.01))])
def test_a_gap_between_the_bases_is_kept_only_if_the_rows_can_show_it(copies, kept):
    def gap(z):
        return 0.02 + 0.02 * np.cos(3 * z)

    sim = uniform_sample(20_000, lambda x, z: z)
    first = first_model(sim, sim)
    model = with_base(first, np.array([SCORES, SCORES]))
    pool = first_model(sim, replace(sim, values=sim.values + gap(sim.values))).pool
    exact, base = (
        MeasuredBase(model, NORMAL_MODES, pool, np.full(2, copies), shrinks).best
        for shrinks in (False, True)
    )
    assert kept[0] <= rms(base[1] - base[0]) / rms(exact[1] - exact[0]) <= kept[1]
    assert base.mean(axis=0) == pytest.approx(exact.mean(axis=0), abs=0.005)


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
