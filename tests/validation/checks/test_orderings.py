"""Orderings that the data keeps."""

import numpy as np
import pytest

import pyqmap


def test_a_broken_ordering_is_named_with_its_share():
    def sample(scale, seed):
        rng = np.random.default_rng(seed)
        inner = rng.gamma(5, scale, 5000)
        return {"inner": inner, "outer": inner + rng.exponential(0.05 * scale, 5000)}

    sim = sample(1, 0)
    y = ["inner", pyqmap.Target("outer", relative_to=None)]
    qmap = pyqmap.fit(sim | {"outer": sim["outer"] + 0.1}, sample(1.2, 1), y=y)
    found = pyqmap.closure(qmap, sim, sample(1.2, 2)).metrics
    after = qmap.map_events(sim)
    broken = pytest.approx(np.mean(after["outer"] < after["inner"]))
    assert found["orderings"] == [
        {"greater": "outer", "lesser": "inner", "before": 0, "after": broken}
    ]
