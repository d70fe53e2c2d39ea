"""Maps and quantile models that a release pickled open, and give the results that they gave."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap

pytest.importorskip("numpy._core.multiarray", reason="this NumPy cannot open NumPy 2's pickles")

FOLDER = Path(__file__).with_name("pickles")
OF_TODAY = {
    "map": {"_map._unpickle"},
    "model": {"_quantile_model.model.QuantileModel", "_quantile_model.evaluators._unpickle"},
    "own network": {
        "_quantile_model.model.QuantileModel",
        "_quantile_model.evaluators.BySorting",
        "_training.sqr.users_network.UsersNetwork",
    },
}
ONLY_OF_OLD_MODELS = {
    "_quantile_model.evaluators.ByKernels",
    *(f"_model.calibration.{name}" for name in ("Model", "Stage", "Side", "Sum", "Term")),
    *(f"_model.side.{name}" for name in ("Side", "Sum", "Term")),
    *("_model.forest.Forest", "_model.network.Network", "_model.network.Trunk"),
    *("_model.target.Target", "_model.target._Atoms"),
}


def opened(content):
    """The object, and the names within pyqmap that its pickle needs."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("pyqmap."):
                names.add(f"{module.removeprefix('pyqmap.')}.{name}")
            return super().find_class(module, name)

    return Recorder(io.BytesIO(content)).load(), names


def results(fitted, events):
    if isinstance(fitted, pyqmap.QuantileMap):
        return fitted.map_events(events, key=np.arange(len(events["pt"])))
    return {
        "fitted": fitted.predict(events),
        "between": fitted.predict(events, [0.77, 0.2]),
        "interval": fitted.interval(events, 0.6),
        "loss": fitted.history["loss"],
    }


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pickle")), ids=lambda path: path.stem)
def test_it_opens_with_its_results_and_pickles_again(path, auto_backend):
    kind = path.stem.partition("-")[0]
    if "own-network" in path.stem:
        kind = "own network"
        pytest.importorskip("torch")
    with np.load(path.with_suffix(".npz")) as file:
        saved = dict(file)
    inputs = [name for name in saved if name.startswith("events.")]
    events = {name.removeprefix("events."): saved.pop(name) for name in inputs}

    old, old_names = opened(path.read_bytes())
    again, names = opened(pickle.dumps(old))
    assert old_names <= OF_TODAY[kind] | ONLY_OF_OLD_MODELS
    assert names == OF_TODAY[kind]
    assert repr(again) == repr(old)

    found, found_again = results(old, events), results(again, events)
    assert set(found) == set(saved)
    widths = 1e-4 if "network" in path.stem else 0
    for name, expected in saved.items():
        assert_allclose(found[name], expected, rtol=0, atol=widths * expected.std())
        assert_array_equal(found_again[name], found[name])


def test_an_old_quantile_model_can_be_conformalized():
    model = pickle.loads((FOLDER / "model-trees-1.pickle").read_bytes())
    assert repr(model) == "<QuantileModel x=['pt', 'eta'], y='energy', conformalized on 50 rows>"
    held_out = {"pt": np.full(20, 50.0), "eta": np.zeros(20), "energy": np.full(20, 90.0)}
    _, high = model.conformalize(held_out).interval(held_out, 0.6)
    assert_allclose(high, 90)
