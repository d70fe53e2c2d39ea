"""A right map passes, and a wrong one fails."""

import numpy as np
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)


@pytest.mark.parametrize(("n", "verdict"), [(12, "undecided"), (100, "undecided"), (1000, "pass")])
def test_right_map_shows_no_fault_on_few_events(n, verdict):
    found = [closure_metrics(built_map(), *samples(n, seed=seed)) for seed in range(8)]
    for own in found:
        assert own["columns"]["y"]["verdict"] == own["classifier"]["verdict"] == verdict
        assert own["verdict"] == ("pass" if verdict == "pass" else "fail")
    assert any("samples are small" in note for note in found[0]["notes"])


def test_many_events_do_not_fail_a_negligible_fault():
    found = closure_metrics(built_map(shift=0.425), *samples(600_000, "same"))
    assert found["columns"]["y"]["ks_after"] > 1.5 * found["columns"]["y"]["ks_noise"]
    assert found["verdict"] == "pass"


@pytest.mark.parametrize("fault", [{"shift": 0.55}, {"width": 1.5}, {"slope": 1.0}])
def test_wrong_map_fails(fault):
    found = closure_metrics(built_map(**fault), *samples(30_000))
    assert found["verdict"] == found["columns"]["y"]["verdict"] == "fail"


def test_inverse_map_passes_with_the_samples_swapped():
    sim, data = samples(10_000)
    found = closure_metrics(built_map().inverse(), data, sim)
    assert found["verdict"] == "pass"
    assert any("inverse" in note for note in found["notes"])
    assert closure_metrics(built_map().inverse(), sim, data)["verdict"] == "fail"


def test_constant_columns_close():
    table = {"x": np.zeros(50), "z": np.ones(50), "y": np.full(50, 3.0)}
    found = closure_metrics(built_map(slope=1, shift=0, width=1), table, table)
    assert found["verdict"] == "pass"
    assert found["classifier"]["auc_after"] == pytest.approx(0.5)
