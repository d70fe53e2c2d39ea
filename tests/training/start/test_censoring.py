"""Point masses that are no atoms."""

import numpy as np
import pytest
from fit_ranges import fit_on_a
from fit_samples import errors, fit, pair, response, rms
from fit_steps import uniform_sample

from pyqmap import Target
from pyqmap._training.rows.source import RowSource
from pyqmap._training.start.censoring import uncensored


def test_clipping_undoes_the_opening_of_a_bound():
    sample = uniform_sample(1_000, lambda x, z: np.minimum(z, 1), support=(-9, 1))
    opened = uncensored([RowSource(sample)])[0].pilot
    assert np.array_equal(np.minimum(opened.values, 1), sample.values)
    assert len(np.unique(opened.values)) == 1_000
    assert opened.support == (-9, np.inf)


@pytest.mark.parametrize(("other_low", "kept"), [(0.0, True), (0.1, False)])
def test_a_small_mass_keeps_its_bound_if_the_other_sample_goes_further(other_low, kept):
    sample = uniform_sample(2_000, lambda x, z: np.maximum(np.exp(z), 0.1), support=(0.1, np.inf))
    other = uniform_sample(2_000, lambda x, z: other_low + np.exp(z), support=(other_low, np.inf))
    opened, _ = uncensored([RowSource(sample), RowSource(other)])
    assert opened.pilot.support[0] == (0.1 if kept else -np.inf)


def test_a_small_mass_on_a_bound_does_not_upset_the_other_events():
    def value(t, z, side):
        return np.minimum(z + 0.5 * t["a"] + 0.2 * side, 2.4)

    qmap = fit_on_a(*pair(20_000, value), y=Target("y", bounds=(None, 2.4), atom=None))
    assert rms(errors(qmap, value)) < 0.04


def test_a_region_where_the_target_is_constant():
    def value(t, z, side):
        return np.where(t["a"] > 0.5, 8.0, response(t, z, side))

    distances = np.abs(errors(fit(*pair(6_000, value), x="a"), value))
    assert np.quantile(distances, 0.9) < 0.2
    assert np.quantile(distances, 0.2) < 0.01  # the region itself
