"""The notes under the verdicts."""

import numpy as np
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)

SIM, DATA = samples(4000)


def test_repeated_rows_are_named_as_a_cause():
    found = closure_metrics(
        built_map(), SIM, {name: np.repeat(values[:100], 40) for name, values in DATA.items()}
    )
    assert any("Neighbouring rows are alike" in note for note in found["notes"])
