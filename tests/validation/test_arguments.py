"""What `closure` refuses, and how it says so."""

import numpy as np
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)

SIM, DATA = samples(4000)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"qmap": "photons.qmap"}, TypeError, "qmap is 'photons.qmap'"),
        ({"data": {"x": [1], "z": [1], "Y": [1]}}, ValueError, "data has no column 'y'.*'Y'"),
        ({"sim": np.zeros((20, 3))}, TypeError, "sim is a plain array"),
        ({"sim": {name: [] for name in SIM}}, ValueError, "sim has 0 finite rows"),
        ({"sim_weight": -np.ones(4000)}, ValueError, "weights of sim add up to -4000"),
        ({"data_weight": np.ones(5)}, ValueError, "data_weight has 5 rows"),
        ({"data": DATA | {"z": DATA["z"] + 100}}, ValueError, "'z' runs from .* do not overlap"),
        ({"cuts": [len]}, TypeError, "cuts is .* use a dict"),
        ({"cuts": {"a": lambda t: t["y"]}}, TypeError, r"cuts\['a'\] gave .* a cut gives booleans"),
        ({"replicas": built_map()}, TypeError, "the list that pyqmap.bootstrap gives"),
        ({"replicas": [built_map()]}, ValueError, "a spread needs 2"),
        (
            {"replicas": [built_map(), built_map().inverse()]},
            ValueError,
            r"replicas\[1\] is an inv",
        ),
        ({"derived": [len]}, TypeError, "use a dict"),
        ({"derived": {"a": "x + y"}}, TypeError, "a function of the table"),
        ({"derived": {"y": len}}, ValueError, "'y', an input of the map"),
        ({"derived": {"a": lambda t: t["nope"]}}, ValueError, "sim has no column 'nope'"),
        ({"derived": {"a": lambda t: t[["x", "y"]]}}, TypeError, "one column at a time"),
        ({"derived": {"a": lambda t: t}}, ValueError, "return a row for each event"),
        ({"derived": {"a": lambda t: 3.0}}, ValueError, r"derived\['a'\] gave 3.0"),
        ({"derived": {"a": lambda t: t["y"][:5]}}, ValueError, "gave 5 rows for the 4000"),
        ({"derived": {"a": lambda t: t["y"] * np.nan}}, ValueError, "0 finite values in sim"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        closure_metrics(**{"qmap": built_map(), "sim": SIM, "data": DATA} | arguments)
