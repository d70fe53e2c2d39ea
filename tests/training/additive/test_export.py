"""Additive functions as the trees of a map."""

import numpy as np
import pytest
import reference
from fit_samples import rms
from fit_steps import chunks_of, searched_model, uniform_sample

from pyqmap._training.additive.export import export
from pyqmap._training.additive.lookup import Lookup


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
