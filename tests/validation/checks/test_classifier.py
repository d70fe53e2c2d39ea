"""Faults that show only in all inputs at once."""

import numpy as np
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)


def test_fault_in_no_slice_is_left_to_the_classifier():
    sim, data = samples(30_000, "same")
    data["y"] += 0.4 * np.sign(data["x"] * data["z"])
    found = closure_metrics(built_map(width=np.hypot(1.2, 0.4)), sim, data)
    assert found["columns"]["y"]["verdict"] == "pass"
    assert found["verdict"] == found["classifier"]["verdict"] == "fail"
