"""The transforms of a target, and the trial that chooses one."""

import numpy as np
import pytest
from fit_steps import RUN, uniform_sample
from scipy import special

from pyqmap._training.rows.source import RowSource
from pyqmap._training.start.transforms import BrokenLine, Formula
from pyqmap._training.start.trial import Trials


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
    assert Trials([RowSource(sample)], 1_000, RUN).best.transforms[0].link == link
