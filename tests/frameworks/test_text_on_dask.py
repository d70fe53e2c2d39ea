"""Categories in Dask's collections, whose partitions each know only their own labels."""

import awkward as ak
import dask
import dask.array as da
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pytest
from text_case import LABELS, fitted_map, sample

import pyqmap
from pyqmap._storage import checksum


def frame(table, dtype=None):
    found = dd.from_pandas(pd.DataFrame(table), npartitions=4)
    return found.astype({"era": dtype}) if dtype else found


def of_objects(table):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(pd.DataFrame(table).astype({"era": object}), npartitions=4)


KINDS = {
    "strings": frame,
    "objects": of_objects,
    "unknown categories": lambda table: frame(table, "category"),
    "known categories": lambda table: frame(table, pd.CategoricalDtype(["unused", *LABELS[::-1]])),
    "arrays": lambda table: {name: da.from_array(own, 1500) for name, own in table.items()},
    "awkward": lambda table: dak.from_awkward(
        ak.Array({"era": table["era"].tolist(), "y": ak.unflatten(table["y"], 1)}), 4
    ),
}


def by_era(side):
    table = sample(side)
    return {name: own[np.argsort(table["era"])] for name, own in table.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_fit_and_map(kind):
    sim, data = (KINDS[kind](by_era(side)) for side in (0, 1))
    qmap = pyqmap.fit(sim, data, x="era", y="y")
    assert checksum(qmap._model) == checksum(fitted_map()._model)
    found = np.ravel(np.asarray(qmap.map_events(sim)["y"].compute()))
    np.testing.assert_array_equal(found, qmap.map_events(by_era(0))["y"])
    quantiles = np.ravel(np.asarray(qmap.quantiles(sim, "data")["y"].compute()))
    np.testing.assert_array_equal(quantiles, qmap.quantiles(by_era(0), "data")["y"].ravel())


def test_a_shuffled_frame():
    sim = frame(sample(0), "category").shuffle("era")
    assert checksum(pyqmap.fit(sim, sample(1), x="era", y="y")._model) == checksum(
        fitted_map()._model
    )


def test_numbers_are_refused_at_once_and_an_unknown_label_when_it_is_met():
    with pytest.raises(TypeError, match="it is a category"):
        fitted_map().map_events(frame({"era": [1, 2], "y": [0.0, 0.0]}))
    moved = fitted_map().map_events(frame({"era": ["2023", "2024"], "y": [0.0, 0.0]}))["y"]
    with pytest.raises(ValueError, match="'2024'"):
        moved.compute()


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("kind", ["unknown categories", "awkward"])
def test_closure_on_a_random_part(kind):
    sim, data = (KINDS[kind](sample(side, seed=1)) for side in (0, 1))
    report = pyqmap.closure(fitted_map(), sim, data, cuts={"late": lambda t: t["era"] == "2023"})
    assert report.metrics["verdict"] == "pass"
    assert report.metrics["cuts"]["late"]["data"] == pytest.approx(1 / len(LABELS), abs=0.02)
