"""Events on atoms and grids get uniform levels."""

import numpy as np
import pytest
from closure_cases import (
    discrete,
)

import pyqmap


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("zero", {"atom": 0}),
        ("sentinel", {"atom": -999.9}),
        ("high", {"atom": 99.9}),
        ("counts", {"step": 1}),
        ("tenths", {"step": 0.1}),
        ("counts with a sentinel", {"atom": -99, "step": 1}),
    ],
)
def test_atoms_and_steps_close_and_their_cdfs_are_flat(kind, settings):
    target = pyqmap.Target("y", **settings)
    qmap = pyqmap.fit(discrete(kind, 0, 0), discrete(kind, 1, 0), y=target)
    report = pyqmap.closure(qmap, discrete(kind, 0, 1), discrete(kind, 1, 1), key=np.arange(30_000))
    assert report.metrics["verdict"] == "pass"
    assert max(report.metrics["columns"]["y"]["flatness"].values()) < 0.02
