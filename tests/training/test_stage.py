"""Targets and inputs that are constant, or that tell nothing."""

import numpy as np
import pytest
from fit_samples import LEARNERS, errors, fit, pair, rms, usual_controls

import pyqmap


@LEARNERS
def test_a_constant_control_is_ignored(learner):
    sim, data = (table | {"c": np.full(6_000, 3.0)} for table in pair(6_000))
    qmap = fit(sim, data, learner=learner)
    assert qmap.ranges["c"] == (3, 3)
    assert (
        rms(errors(qmap, controls=lambda *a: usual_controls(*a) | {"c": np.full(a[1], 3.0)})) < 0.15
    )


@LEARNERS
@pytest.mark.parametrize("x", [(), "c"], ids=["none", "constant"])
def test_without_a_useful_control_the_marginals_are_matched(learner, x):
    def value(t, z, side):
        return side + (1 + side) * z

    def controls(rng, size, side):
        return {"c": np.zeros(size)}

    qmap = fit(*pair(10_000, value, controls), x=x, learner=learner)
    assert np.median(np.abs(errors(qmap, value, controls))) < 0.03


@LEARNERS
def test_a_constant_target_moves_to_the_datas_constant(learner):
    sim, data = pair(200, lambda t, z, side: np.full(len(z), 2.5 + 1.25 * side))
    qmap = fit(sim, data, y=pyqmap.Target("y", step=None), learner=learner)
    assert (qmap.map_events(sim, key=np.arange(200))["y"] == 3.75).all()


def test_a_target_that_is_constant_in_one_sample_is_refused():
    sim, data = pair(200)
    with pytest.raises(ValueError, match=r"'y' is constant \(8\) in sim alone"):
        fit(sim | {"y": np.full(200, 8.0)}, data)
