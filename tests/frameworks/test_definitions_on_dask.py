"""Remembered definitions are computed on Dask's partitions, with the bits of a local call."""

import awkward as ak
import dask
import dask.array as da
import dask.dataframe as dd
import dask_awkward as dak
import pandas as pd
import pytest
import uproot
from cli_support import write
from defined_case import DEFINITIONS, defined_map, raw_events, remembering

import pyqmap

KINDS = {
    "frame": (False, lambda table: dd.from_pandas(pd.DataFrame(table), npartitions=3)),
    "arrays": (False, lambda table: {n: da.from_array(v, 250) for n, v in table.items()}),
    "jagged": (True, lambda table: dak.from_awkward(ak.Array(table), 3)),
}


def as_lists(results):
    return {name: values.tolist() for name, values in results.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("more", [{}, {"logpt": "4"}], ids=["formulas", "a constant"])
def test_results_stay_lazy(client, kind, more):
    (jagged, lazy), qmap = KINDS[kind], remembering(DEFINITIONS | more)
    table = raw_events(600, jagged)
    found = qmap.map_events(lazy(table), key="event")
    assert all(map(dask.is_dask_collection, found.values()))
    assert as_lists(*dask.compute(found)) == as_lists(qmap.map_events(table, key="event"))


def test_only_the_named_branches_are_read(tmp_path):
    write(tmp_path / "a.root", table := raw_events(600, jagged=True))
    found = defined_map().map_events(uproot.dask({tmp_path / "a.root": "Events"}))
    [needed] = dak.report_necessary_columns(found["iso"]).values()
    assert needed - {"nPhoton"} == {"Photon_pt", "Photon_width", "Photon_isolation", "rho"}
    assert as_lists(*dask.compute(found)) == as_lists(defined_map().map_events(table))


@pytest.mark.parametrize("kind", KINDS)
def test_closure(kind, monkeypatch):
    jagged, lazy = KINDS[kind]
    tables = [raw_events(900, jagged, side) for side in ("sim", "data")]
    options = {"sim_weight": "rho", "cuts": {"c": lambda table: table["Photon_width"] < 1.5}}
    expected = pyqmap.closure(defined_map(), *tables, **options).metrics
    assert pyqmap.closure(defined_map(), *map(lazy, tables), **options).metrics == expected

    monkeypatch.setattr("pyqmap._validation.samples.thinning.CHECKED_ROWS", 500)
    thinned = pyqmap.closure(defined_map(), *map(lazy, tables), **options)
    assert 400 < len(thinned.weights["sim"]) < 600
