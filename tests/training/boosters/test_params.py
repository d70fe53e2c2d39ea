"""The parameters that `Trees` passes to LightGBM."""

import lightgbm
import numpy as np
import pytest
from fit_samples import errors, fit, pair, rms

import pyqmap
from pyqmap._training.boosters.names import MAIN_NAMES


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"num_leafs": 3}, ValueError, "did you mean num_lea"),
        ({"objective": "l2"}, ValueError, "set the levels with alphas="),
        ({"linear_tree": True}, ValueError, "constant leaves"),
        ({"n_jobs": 4}, ValueError, "use threads="),
        ({"boosting": "dart"}, ValueError, "add shared=False"),
        ({"n_estimators": 5, "num_iterations": 5}, ValueError, "give only one"),
        ({"learning_rate": 0}, ValueError, "above 0"),
        ({"num_leaves": 1}, ValueError, "num_leaves=1: use a whole number from 2 to 131072"),
        ({"max_leaves": 131_073}, ValueError, "max_leaves=131073: use a whole number from 2"),
        ({"shared": "no"}, TypeError, "True or False"),
    ],
)
def test_trees_refuses_what_cannot_work(params, error, message):
    with pytest.raises(error, match=message):
        pyqmap.Trees(**params)


@pytest.mark.parametrize("shared", [True, False])
def test_lightgbms_own_refusal_names_the_learner(shared):
    with pytest.raises(ValueError, match=r"LightGBM refused Trees\(.*feature_fraction=2\)"):
        fit(*pair(100), learner=pyqmap.Trees(shared=shared, feature_fraction=2))


def test_the_names_of_parameters_are_lightgbms_own():
    if not (aliases := getattr(lightgbm.basic, "_ConfigAliases", None)):
        pytest.skip("this LightGBM does not list its parameters")
    theirs = aliases._get_all_param_aliases()
    assert {alias: name for name in theirs for alias in theirs[name]}.items() <= MAIN_NAMES.items()


def test_parameters_reach_the_shared_fits_trees(monkeypatch):
    monkeypatch.setattr("pyqmap._training.constants.NETWORK_PRICE", np.inf)
    monkeypatch.setattr("pyqmap._training.constants.NETWORK_HINT", np.inf)

    def cube(rng, size, side):
        return {name: rng.uniform(-1, 1, size) for name in "abc"}

    def triple(t, z, side):  # which no effect can fit
        return z + 4 * side * t["a"] * t["b"] * t["c"]

    def error(**params):
        qmap = fit(*pair(20_000, triple, cube), learner=pyqmap.Trees(**params))
        return rms(errors(qmap, triple, cube))

    assert error() < 0.5 * error(n_estimators=1, learning_rate=0.01)


def test_the_plain_recipe_is_lightgbms_own():
    sim, data = pair(3_000)
    sim["a"] = np.round(sim["a"], 1)  # so that both bin it alike
    params = {"num_leaves": 4, "min_data_in_bin": 1}
    learner = pyqmap.Trees(shared=False, num_leaves=4, num_iterations=20)
    ours = fit(sim, data, x="a", alphas=[0.3], learner=learner).quantiles(sim, "sim")["y"][:, 0]
    params |= {"objective": "quantile", "alpha": 0.3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(params, lightgbm.Dataset(sim["a"][:, None], sim["y"]), 20)
    np.testing.assert_allclose(ours, booster.predict(sim["a"][:, None]), atol=1e-4)
