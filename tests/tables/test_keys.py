"""Keys that repeat are named, since their rows share a draw."""

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from cli_support import jagged_photons, renamed, small_map, write
from numpy.testing import assert_array_equal

import pyqmap
from pyqmap._demo.photons import photons
from pyqmap._tables import Events
from pyqmap._tables.keys import keys_repeat, taken

REPEATS = {
    "one run": lambda n: np.ones(n, int),
    "blocks": lambda n: np.arange(n) // 50,
    "two objects of an event": lambda n: np.arange(n) // 2,
    "three files that each count from 0": lambda n: np.arange(n) % (n // 3),
    "shuffled pairs": lambda n: np.random.default_rng(0).permutation(n) // 2,
}


@pytest.fixture(scope="module")
def qmap():
    return small_map()


@pytest.mark.parametrize("size", [100, 3000, 1_000_003])
@pytest.mark.parametrize("kind", REPEATS)
def test_repeats_are_found_near_and_far_and_a_further_part_mends_them(kind, size):
    key = REPEATS[kind](size)
    assert keys_repeat([key])
    assert keys_repeat([np.full(size, 7), key, -key])
    place = pd.Series(key).groupby(key).cumcount().to_numpy()
    assert not keys_repeat([key, place])
    assert not keys_repeat([place, key])


@pytest.mark.parametrize("size", [200, 6000])
@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_map_events_names_the_key_and_gives_its_draws_all_the_same(qmap, kind, size):
    table = photons("sim", size) | {"run": np.ones(size, int)}
    with pytest.warns(UserWarning, match=r"the key \(column 'run' of events\) repeats") as seen:
        found = qmap.map_events(kind(table), key="run")["isolation"]
    assert seen[0].filename == __file__
    single = qmap.map_event(*(table[name][5] for name in qmap.inputs), key=1)
    assert found[5] == np.float32(single[1])
    qmap.map_events(kind(table), key=["run", "event"])


def test_objects_are_told_apart_by_their_index_and_missing_events_do_not_count(qmap):
    events = ak.Array(renamed(jagged_photons(3000)))
    qmap.map_events(events, key="event")
    flat = ak.Array(photons("sim", 3000))
    qmap.map_events(ak.mask(flat, flat.event % 2 == 0), key="event")
    with pytest.warns(UserWarning, match="repeats"):
        qmap.map_events(events, key=events.event // 2)


def test_rows_are_taken_from_any_column_as_from_its_whole():
    events = ak.Array(jagged_photons(150_000))
    key = [
        ("key", ak.mask(events.event, events.event >= 0)),
        ("run", pd.Series(np.arange(150_000))),
    ]
    keys = Events([("pt", events.Photon_pt)], key).flattened().keys
    rows = np.unique(np.random.default_rng(0).integers(len(keys[0]), size=500))
    for column in keys:
        assert_array_equal(taken(column, rows), column[:][rows])


def test_a_map_without_draws_does_not_mind():
    sim, data = photons("sim", 500), photons("data", 500)
    pyqmap.fit(sim, data, y="width").map_events(sim, key=np.ones(500, int))


def test_closure_and_apply_name_it(qmap, tmp_path):
    sim = photons("sim", 900) | {"run": np.ones(900, int)}
    with pytest.warns(UserWarning, match=r"the key \(run\) repeats"):
        pyqmap.closure(qmap, sim, photons("data", 900), key="run")
    write(tmp_path / "in.parquet", sim)
    with pytest.warns(UserWarning, match=r"the key \(run\) repeats"):
        pyqmap.apply(qmap, tmp_path / "in.parquet", tmp_path / "out.parquet", key="run")
