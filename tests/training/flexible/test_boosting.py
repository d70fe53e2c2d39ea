"""Boosted trees, for what the effects miss."""

import pytest
from fit_samples import rms
from fit_steps import RUN, chunks_of, searched_model, uniform_sample

from pyqmap._training.additive.pool import Pool
from pyqmap._training.additive.search import find_trees
from pyqmap._training.flexible.boosting import TreeGrower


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
