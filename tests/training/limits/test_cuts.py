"""Samples that were cut on a target are named, and ones that end by nature are not."""

import numpy as np
import pytest
from fit_samples import PLAIN, fit

from pyqmap import Target


def fit_to(draw, **options):
    sim, data = ({"iso": draw(np.random.default_rng(side), side)} for side in (0, 1))
    return fit(sim, data, **{"y": "iso", "learner": PLAIN} | options)


def below_5(rng, side):
    values = rng.lognormal(1 + 0.2 * side, 0.6, 4000)
    return values[values < 5]


@pytest.mark.parametrize(
    ("draw", "value"),
    [
        (below_5, 5),
        (lambda rng, side: 25 + rng.exponential(10 + side, 3000), 25),
        (lambda rng, side: 30 + rng.geometric(0.02 + 0.002 * side, 3000), 31),
    ],
)
def test_a_cut_is_named_with_its_cost_and_its_remedy(draw, value):
    with pytest.warns(UserWarning, match=f"'iso' stop abruptly at {value},.* cut.*biases.*after"):
        fit_to(draw)


def test_a_weight_of_zero_is_a_cut_too():
    values = [np.random.default_rng(side).normal(side / 5, 1, 4000) for side in (0, 1)]
    sim, data = ({"y": own, "w": own < 0.5} for own in values)
    with pytest.warns(UserWarning, match="stop abruptly at 0.5,"):
        fit(sim, data, learner=PLAIN, sim_weight="w", data_weight="w")


@pytest.mark.parametrize("bounds", [(None, 5), (0, 5), None])
def test_a_bound_there_says_that_nothing_crosses(bounds):
    fit_to(below_5, y=Target("iso", bounds=bounds))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, side: 100 * rng.beta(3 + side, 1, 3000),
        lambda rng, side: np.pi * rng.beta(3 + side, 1, 3000),
        lambda rng, side: 1.02 * rng.beta(9 - 5 * side, 1.5, 3000),
        lambda rng, side: rng.uniform(20, 80, 3000),
        lambda rng, side: rng.integers(2, 7, 3000) + rng.integers(0, 2, 3000),
        lambda rng, side: np.minimum(rng.normal(side, 1, 3000), 1.7),
        lambda rng, side: (5 + side) * rng.beta(3, 1, 3000),
    ],
    ids=["percent", "angle", "fading", "uniform", "few values", "saturation", "different ends"],
)
def test_a_natural_end_is_no_cut(draw):
    fit_to(draw)
