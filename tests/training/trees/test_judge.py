"""A fit that follows noise gives way to a simpler one."""

import warnings

import numpy as np
import pytest
from fit_draws import SEEDS, few
from fit_samples import DATA, SIM, errors, fit, pair, rms, rows
from hypothesis import example, given
from hypothesis import strategies as st

from pyqmap._training.trees.candidate import CandidateFit


def test_a_fit_that_goes_astray_gives_way_to_a_simpler_one(monkeypatch):
    start = CandidateFit.__init__

    def spoiled_once(self, *arguments):
        start(self, *arguments)
        curve = next(effect for effect in self.first.location.function.tables if effect.factors)
        self.first.location.shift(curve, np.full((2, curve.size), 1e6))
        self.refinement.run = lambda *_: None
        monkeypatch.undo()

    monkeypatch.setattr(CandidateFit, "__init__", spoiled_once)
    with pytest.warns(UserWarning, match="the fit of 'y' did worse than a simpler one"):
        qmap = fit(*pair(4_000))
    assert rms(errors(qmap)) < 0.08


def test_a_sample_that_is_too_small_to_hold_rows_out_fits_beside_a_larger_one():
    rng = np.random.default_rng(0)
    qmap = fit({"y": rng.normal(0, 1, 500)}, {"y": rng.normal(3, 1, 40)})
    assert qmap.map_events({"y": [0.0]})["y"] == pytest.approx(3, abs=0.5)


@few
@given(SEEDS, st.sampled_from([3, 10, 30]))
@example(4, 30)  # where some events are there more than a hundred times
def test_repeats_that_nothing_reveals_cannot_make_a_fit_run_away(seed, most):
    """Discrete rows, each repeated a random number of times, might all be separate events."""
    rng = np.random.default_rng(seed)

    def table(side, size, counts):
        own = {name: rng.integers(0, 6, size) for name in "abcd"}
        own["y"] = np.round(3 * (rng.normal(size=size) + 0.2 * own["a"] + 0.3 * side))
        return rows(own, np.repeat(np.arange(size), counts))

    tables = [table(side, 500, rng.geometric(1 / most, 500)) for side in (SIM, DATA)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did worse than a simpler one")
        qmap = fit(*tables, x=list("abcd"))
    events = table(SIM, 5_000, 1)
    assert rms(qmap.map_events(events, key=np.arange(5_000))["y"] - events["y"] - 0.9) < 2
