"""Where only a subtracted background lies, the weights cancel, and a fit must not follow them."""

import numpy as np
import pytest
from fit_samples import rms

import pyqmap


def showers(rng, size, ageing, weight=1.0):
    """The same draws give the same showers, at any `ageing`."""
    eta, (first, second) = rng.uniform(0, 1.5, size), rng.normal(size=(2, size))
    spread = (0.055 + 0.005 * ageing) * (first + 0.12 * first**2)
    logit = 2.6 - 0.15 * eta**2 - 0.13 * ageing - 0.3 * first + 0.55 * second
    return {
        "eta": eta,
        "width": np.exp(0.02 * eta**2 + ageing * (0.018 + 0.008 * eta) + spread),
        "r9": 1 / (1 + np.exp(-logit)),
        "weight": np.full(size, weight),
    }


@pytest.mark.parametrize("seed", [8, 20])
def test_a_background_beyond_the_signal_in_an_earlier_target_does_not_spoil_the_next(seed):
    rng = np.random.default_rng(seed)
    sim = showers(rng, 6000, 0)
    parts = showers(rng, 5000, 1.5), showers(rng, 560, 8.5), showers(rng, 800, 8.5, -0.7)
    data = {name: np.concatenate([part[name] for part in parts]) for name in sim}
    qmap = pyqmap.fit(sim, data, x="eta", y=["width", "r9"], data_weight=data["weight"], threads=1)

    events, truth = (showers(np.random.default_rng(99), 5000, ageing) for ageing in (0, 1.5))
    error = rms(qmap.map_events(events)["r9"] - truth["r9"])
    assert error < 0.3 * rms(events["r9"] - truth["r9"])
