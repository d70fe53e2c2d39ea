"""The arguments of `fit`, and what a fitted map says of itself."""

import json

import lightgbm
import numpy as np
import pytest
from fit_samples import errors, fit, pair, rms, rows

import pyqmap


def test_rows_with_a_non_finite_value_are_dropped_with_one_warning():
    sim, data = pair(1_000)
    weights = np.ones(1_000)
    sim["a"][:3], sim["y"][2:4], data["b"][0], weights[1] = np.nan, np.inf, -np.inf, np.nan
    with pytest.warns(UserWarning, match="non-finite") as caught:
        qmap = fit(sim, data, data_weight=weights)
    assert [str(warning.message) for warning in caught] == [
        "dropped for a non-finite value: 4 of 1000 rows of sim (3 in 'a', 2 in 'y') "
        "and 2 of 1000 rows of data (1 in 'b', 1 in the weight)"
    ]
    clean = fit(rows(sim, slice(4, None)), rows(data, slice(2, None)))
    assert np.array_equal(errors(qmap), errors(clean))


def test_inputs_are_left_alone_and_any_layout_gives_the_same_map():
    sim, data = pair(500)
    odd = {name: np.repeat(column, 2).astype(">f8")[::2] for name, column in sim.items()}
    for column in *odd.values(), *data.values():
        column.setflags(write=False)
    assert np.array_equal(errors(fit(odd, data)), errors(fit(sim, data)))


def test_the_map_describes_itself():
    sim, data = pair(500)
    qmap = fit(sim, rows(data, slice(400)), seed=7, learner=pyqmap.Trees(n_estimators=np.int64(9)))
    assert qmap.inputs == ("a", "b", "y")
    both = sim["a"], data["a"][:400]
    assert qmap.ranges["a"] == (max(map(min, both)), min(map(max, both)))
    provenance = json.loads(json.dumps(qmap._model.provenance))
    assert (provenance["pyqmap"], provenance["numpy"]) == (pyqmap.__version__, np.__version__)
    assert (provenance["seed"], provenance["rows"]) == (7, {"sim": 500, "data": 400})
    assert provenance["learner"] == {
        "name": "Trees",
        "parameters": {"shared": True, "num_iterations": 9},
        "lightgbm": lightgbm.__version__,
    }


@pytest.mark.parametrize("alphas", [[0.5], [0.2, 0.8], np.linspace(0.001, 0.999, 150)])
def test_any_levels_can_be_fitted(alphas):
    qmap = fit(*pair(5_000), alphas=alphas)
    assert np.array_equal(qmap.alphas, alphas)
    assert rms(errors(qmap)) < 0.15


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": []}, ValueError, "y is empty"),
        ({"y": {"y", "z"}}, TypeError, "list of them in order"),
        ({"y": "nope"}, ValueError, "'nope'"),
        ({"y": "a"}, ValueError, "'a' more than once"),
        ({"alphas": [0.1, 1.5]}, ValueError, r"alphas\[1\] is 1.5; use levels between 0 and 1"),
        ({"alphas": [0.5, 0.1]}, ValueError, "increasing order"),
        ({"alphas": []}, ValueError, "alphas has shape"),
        ({"learner": "trees"}, TypeError, r"such as pyqmap.Trees\(\)"),
        ({"learner": pyqmap.Trees}, TypeError, r"such as pyqmap.Trees\(\)"),
        ({"seed": 0.5}, TypeError, "seed is 0.5"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"executor": 4}, TypeError, "concurrent.futures.Executor"),
        ({"sim_weight": np.ones(3)}, ValueError, "sim_weight"),
        ({"data_weight": "nope"}, ValueError, "'nope'"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        fit(*pair(50), **options)
