"""What `closure` refuses, and how it says so."""

from dataclasses import replace

import numpy as np
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    samples,
)

import pyqmap
from pyqmap._validation.arguments import chosen_replicas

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


@pytest.fixture(scope="module")
def fitted():
    return pyqmap.fit(*samples(300), y="y", replicas=2)


def test_a_maps_own_replicas_are_used_unless_others_or_none_are_given():
    def spread(own_shifts, **options):
        own = [built_map(shift=shift)._model for shift in own_shifts]
        qmap = pyqmap.QuantileMap(built_map()._model, own)
        found = closure_metrics(qmap, *samples(600, "same"), **options)
        return found["columns"]["y"]["tails"]["high"][0]["spread"]

    assert spread([0, 1]) > 0
    assert spread([0, 1], replicas=[built_map()] * 2) == 0
    assert spread([0, 1], replicas=[]) is None
    assert spread([0]) is None


def test_replicas_of_other_training_rows_are_refused(fitted):
    foreign = pyqmap.bootstrap(samples(300)[0], samples(200)[1], y="y", replicas=1)
    with pytest.raises(
        ValueError, match=r"replicas\[1\] is a replica of another fit.* rows of data;"
    ):
        pyqmap.closure(fitted, SIM, DATA, replicas=[fitted.replicas[0], *foreign])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sim_weight": np.linspace(0.95, 1.05, 300)}, "the training weights of sim;"),
        ({"learner": pyqmap.Trees(num_leaves=3)}, "the learner;"),
    ],
)
def test_replicas_of_the_same_rows_but_another_fit_are_refused(fitted, options, cause):
    foreign = pyqmap.bootstrap(*samples(300), y="y", replicas=2, **options)
    with pytest.raises(ValueError, match=f"another fit: it differs from qmap in {cause}"):
        chosen_replicas(fitted, foreign)


def test_replicas_of_the_same_rows_are_accepted(fitted):
    turned = [{"y": table["y"][::-1].astype(np.float32)} for table in samples(300)]
    again = pyqmap.bootstrap(*turned, y="y", replicas=2, seed=7, data_weight=np.full(300, 0.3))
    assert chosen_replicas(fitted, again) == again
    inverted = [replica.inverse() for replica in again]
    assert chosen_replicas(fitted.inverse(), inverted) == inverted
    without_fingerprints = pyqmap.QuantileMap(replace(fitted._model, provenance={}))
    assert chosen_replicas(without_fingerprints, again) == again
