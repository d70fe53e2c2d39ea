"""The fit of the share on an atom."""

import reference
from fit_samples import rms
from fit_steps import RUN, uniform_sample
from scipy import special, stats

from pyqmap._training.rows.source import RowSource
from pyqmap._training.trees.shares import fit_shares


def test_a_share_is_a_logistic_regression():
    def share(x):
        return special.expit(-1 + 2 * x[0] + 1.5 * (x[1] > 0.2))

    sample = uniform_sample(20_000, lambda x, z: 1.0 * (stats.norm.cdf(z) < share(x)))
    [forest], [total], _ = fit_shares([RowSource(sample)], {}, RUN)
    found = special.expit(total.bias + reference.forest_values(forest, sample.features))
    assert rms(found - share(sample.features.T)) < 0.015
