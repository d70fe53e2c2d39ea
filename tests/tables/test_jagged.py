"""Jagged columns give what a loop over their objects gives."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from table_samples import OPTIONS, TARGETS, flat_events, jagged_events

import pyqmap
from pyqmap._tables import read_sample


def flat(events):
    columns = ak.broadcast_arrays(*ak.unzip(events), ak.local_index(events.pt))
    names = [*events.fields, "index"]
    return {n: ak.flatten(c).to_numpy() for n, c in zip(names, columns, strict=True)}


def by_loop(qmap, columns, key=lambda event, index: (event, index)):
    """The truth, as Python lists: `map_event` on each object."""
    rows = {name: ak.to_list(columns[name]) for name in (*qmap.inputs, "event")}

    def corrected(stage, row, index):
        values = [rows[name][row] for name in qmap.inputs[: 3 + stage]]
        values = [value[index] if isinstance(value, list) else value for value in values]
        if None in values:
            return None
        result = qmap.map_event(*values, *[1] * (2 - stage), key=key(rows["event"][row], index))
        return float(np.float32(result[0])) if stage == 0 else result[stage]

    return {
        name: [
            None if objects is None else [corrected(stage, row, i) for i in range(len(objects))]
            for row, objects in enumerate(rows[name])
        ]
        for stage, name in enumerate(TARGETS)
    }


def as_lists(results):
    return {name: ak.to_list(values) for name, values in results.items()}


def columns_of(events):
    return dict(zip(events.fields, ak.unzip(events), strict=True))


def arrow(events, **options):
    columns = ak.to_arrow_table(events, extensionarray=False, **options)
    return columns.replace_schema_metadata()


@pytest.fixture(scope="module")
def events():
    return jagged_events(200)


SELECTIONS = {
    "whole": lambda events: events,
    "sliced": lambda events: events[17:150],
    "reversed": lambda events: events[::-3],
    "selected": lambda events: events[events.rho > 20],
    "masked": lambda events: events.mask[events.rho > 20],
    "all masked": lambda events: events.mask[events.rho < 0],
    "no events": lambda events: events[:0],
    "no objects": lambda events: events[ak.num(events.pt) == 0],
    "from arrow": lambda events: ak.from_arrow(arrow(events.mask[events.rho > 20])),
}

OBJECT_SELECTIONS = {
    "selected": lambda values, pt: values[pt > 40],
    "sliced": lambda values, pt: values[:, 1:],
    "sorted": lambda values, pt: values[ak.argsort(pt)],
    "masked": lambda values, pt: values.mask[pt > 40],
    "padded": lambda values, pt: ak.pad_none(values, 2),
    "regular": lambda values, pt: ak.pad_none(values, 2, clip=True),
}


def assert_as_loop(qmap, table):
    found = qmap.map_events(table, key="event")
    assert as_lists(found) == by_loop(qmap, table)
    for name in TARGETS:
        assert found[name].type == table[name].type


@pytest.mark.parametrize("selection", SELECTIONS)
def test_selections_of_events(qmap, events, selection):
    assert_as_loop(qmap, SELECTIONS[selection](events))


@pytest.mark.parametrize("selection", OBJECT_SELECTIONS)
def test_selections_of_objects(qmap, events, selection):
    objects = {n: OBJECT_SELECTIONS[selection](events[n], events.pt) for n in ["pt", *TARGETS]}
    assert_as_loop(qmap, columns_of(events) | objects)


@given(seed=st.integers(0, 2**32), size=st.integers(0, 30))
def test_none_reaches_only_the_targets_that_depend_on_it(qmap, events, seed, size):
    rng, table = np.random.default_rng(seed), columns_of(events[:size])
    for name in qmap.inputs:
        values = table[name]
        if values.ndim == 2 and rng.random() < 0.5:
            keep = rng.random(ak.count(values)) < 0.8
            values = values.mask[ak.unflatten(keep, ak.num(values))]
        table[name] = values.mask[rng.random(size) < 0.8] if rng.random() < 0.5 else values
    assert as_lists(qmap.map_events(table, key="event")) == by_loop(qmap, table)


def test_flat_awkward_columns_keep_their_none(qmap, events):
    leading = {name: ak.firsts(events[name]) for name in ["pt", *TARGETS]}
    found = qmap.map_events(columns_of(events) | leading, key="event")
    expected = by_loop(qmap, events, key=lambda event, index: event)
    for name in TARGETS:
        assert found[name].type == leading[name].type
        assert found[name].tolist() == [row[0] if row else None for row in expected[name]]


LIBRARIES = {
    "arrow": lambda events: arrow(events, list_to32=True),
    "arrow large": arrow,
    "arrow chunks": lambda events: pa.concat_tables([arrow(events)[:70], arrow(events)[70:]]),
    "polars": lambda events: pl.from_arrow(arrow(events)),
    "pandas arrow": lambda events: arrow(events, list_to32=True).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize("selection", ["whole", "masked", "no events", "no objects"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_list_columns_come_back_in_their_library(qmap, events, library, selection):
    events = SELECTIONS[selection](events)
    table = LIBRARIES[library](events)[3:]
    found, expected = qmap.map_events(table, key="event"), by_loop(qmap, events[3:])
    for name in TARGETS:
        assert list(found[name].tolist() if library != "polars" else found[name].to_list()) == [
            pd.NA if row is None and library == "pandas arrow" else row for row in expected[name]
        ]
        attribute = "type" if library.startswith("arrow") else "dtype"
        assert getattr(found[name], attribute) == getattr(table[name], attribute)


def test_arrow_with_the_types_of_awkward(qmap, events):
    events = events.mask[events.rho > 20]
    found = qmap.map_events(ak.to_arrow_table(events)[5:], key="event")
    assert as_lists(found) == by_loop(qmap, events[5:])


def test_polars_arrays_of_fixed_size(qmap, events):
    padded = {name: ak.pad_none(events[name], 2, clip=True) for name in ["pt", *TARGETS]}
    events = ak.Array(columns_of(events) | padded)
    table = pl.from_arrow(arrow(events))
    found = table.with_columns(**qmap.map_events(table, key="event"))
    assert found.schema == table.schema
    assert found[TARGETS].to_dict(as_series=False) == by_loop(qmap, events)


def test_columns_of_python_objects(qmap, events):
    frame = arrow(events).to_pandas()  # each cell is a NumPy array
    frame = frame.assign(**qmap.map_events(frame.assign(pt=events.pt.tolist()), key="event"))
    assert {n: [row.tolist() for row in frame[n]] for n in TARGETS} == by_loop(qmap, events)
    assert frame["width"][0].dtype == np.float32


def test_nan_in_place_of_a_list_in_pandas(qmap):
    table = {name: np.ones(2) for name in qmap.inputs} | {"width": pd.Series([np.nan, [1.0]])}
    missing, present = qmap.map_events(table)["width"]
    assert missing is None
    assert present.tolist() == [qmap.map_event(1, 1, 1, 1, 1)[0]]


@pytest.mark.parametrize(
    "column",
    [ak.Array([1, [2]]), [[1], 2], pa.array([[1], [2]], pa.list_view(pa.int64()))],
    ids=["union", "ragged", "list view"],
)
def test_lists_that_cannot_be_read_name_their_column(qmap, column):
    with pytest.raises(TypeError, match="column 'iso' of events"):
        qmap.map_events({name: np.ones(2) for name in qmap.inputs} | {"iso": column})


def test_many_chunks_and_threads(qmap):
    events = jagged_events(150_000)
    found = qmap.map_events(events, key="event", threads=2)
    for name, expected in qmap.map_events(flat(events), key=["event", "index"]).items():
        assert_array_equal(ak.flatten(found[name]).to_numpy(), expected, strict=True)


@pytest.mark.parametrize("through_arrow", [False, True])  # which packs a mask into bits
def test_many_chunks_with_none(qmap, through_arrow):
    columns = flat_events(100_003)
    keep = columns["pt"] > 30
    table = ak.Array(columns | {"rho": ak.mask(columns["rho"], keep)})
    found = qmap.map_events(ak.from_arrow(arrow(table)) if through_arrow else table, key="event")
    for name, expected in qmap.map_events(columns, key="event").items():
        assert_array_equal(ak.is_none(found[name]), ~keep)
        assert_array_equal(ak.drop_none(found[name]).to_numpy(), expected[keep], strict=True)


def test_arrow_lists_over_a_slice_of_values(qmap):
    items = pa.array([None, 1.0, 30.0, None, 50.0])[2:]
    table = {name: np.ones(2) for name in qmap.inputs}
    found = qmap.map_events(table | {"pt": pa.ListArray.from_arrays([0, 2, 3], items)})
    at_30, at_50 = (qmap.map_event(pt, 1, 1, 1, 1)[0] for pt in (30, 50))
    assert found["width"].to_pylist() == [[at_30, None], [at_50]]


def test_without_a_key_the_index_plays_no_part(qmap, events):
    assert as_lists(qmap.map_events(events)) == by_loop(qmap, events, key=lambda *_: None)


def test_a_key_for_each_object_replaces_the_index(qmap, events):
    found = qmap.map_events(events, key=["event", ak.local_index(events.pt) + 7])
    assert as_lists(found) == by_loop(qmap, events, key=lambda event, index: (event, index + 7))


def test_a_key_that_is_none_for_an_object_raises(qmap, events):
    with pytest.raises(TypeError, match="key needs integers without nulls, but key holds None"):
        qmap.map_events(events, key=ak.mask(events.event, events.rho > 20))


def test_lists_of_lists(qmap, events):
    per_run = np.array([120, 0, 80])
    nested = {name: ak.unflatten(events[name], per_run) for name in qmap.inputs}
    found = qmap.map_events(nested, key=np.array([5, 6, 7]))
    key = [np.repeat([5, 6, 7], per_run), np.r_[0:120, 0:80]]
    for name, expected in qmap.map_events(events, key=key).items():
        assert found[name].tolist() == ak.unflatten(expected, per_run).tolist()


def test_a_target_for_each_event_is_broadcast_too(qmap, events):
    table = columns_of(events) | {"width": np.linspace(1, 2, 200, dtype=np.float32)}
    broadcast = table | {"width": ak.broadcast_arrays(table["width"], events.pt)[0]}
    assert as_lists(qmap.map_events(table)) == as_lists(qmap.map_events(broadcast))


def test_unequal_counts_raise_even_with_equal_totals(qmap):
    table = {name: ak.Array([[1], [1, 2], [3]]) for name in qmap.inputs}
    message = "'iso' of events has 1 objects in row 1, but column 'pt' of events has 2"
    with pytest.raises(ValueError, match=message):
        qmap.map_events(table | {"iso": ak.Array([[1], [1], [2, 3]])})
    with pytest.raises(ValueError, match="'rho' of events has 4 rows, but column 'pt'"):
        qmap.map_events(table | {"rho": np.ones(4)})


@pytest.mark.parametrize("convert", [ak.Array, pa.array, pl.Series, list])
@pytest.mark.parametrize("item", ["1.5", {"x": 1.5}])
def test_lists_of_what_is_not_a_number_raise(qmap, convert, item):
    table = {name: ak.Array([[1], []]) for name in qmap.inputs}
    with pytest.raises(TypeError, match="column 'iso' of events holds"):
        qmap.map_events(table | {"iso": convert([[item], []])})


@pytest.mark.parametrize("convert", [ak.Array, arrow])
@pytest.mark.parametrize("method", ["cdf", "quantiles"])
def test_cdf_and_quantiles(qmap, events, method, convert):
    found = getattr(qmap, method)(convert(events), "data")
    for name, expected in getattr(qmap, method)(flat(events), "data").items():
        assert ak.to_list(found[name]) == ak.unflatten(expected, ak.num(events.pt)).tolist()


@pytest.mark.parametrize("convert", [ak.Array, *LIBRARIES.values()])
def test_fit_broadcasts_controls_and_weights(events, convert):
    def fitted(convert):
        sim, data = convert(events), convert(jagged_events(200, seed=3, shift=0.2))
        qmap = pyqmap.fit(sim, data, y="width", sim_weight="weight", data_weight="pt", **OPTIONS)
        return qmap.map_events(flat(events))["width"]

    assert_array_equal(fitted(convert), fitted(flat))


@pytest.mark.filterwarnings("ignore:.* of data lies where sim has no events")
def test_fit_drops_objects_that_are_none(events):
    sim = columns_of(events) | {"width": ak.mask(events.width, events.pt > 30)}
    with pytest.warns(UserWarning, match=f"{ak.sum(events.pt <= 30)} in 'width'"):
        pyqmap.fit(sim, events, y="width", **OPTIONS)


def test_a_sample_keeps_the_draws_of_its_table(qmap, events):
    columns, weights, keys, _ = read_sample(
        events, qmap.inputs, "weight", "event", table_name="sim", weight_name="sim_weight"
    )
    expected = ak.flatten(qmap.map_events(events, key="event")["iso"])
    assert_array_equal(qmap.map_events(columns, key=keys)["iso"], expected)
    assert_array_equal(weights, flat(events)["weight"])


@pytest.mark.parametrize("library", ["ak", "np", None])
def test_branches_from_uproot(qmap, events, library, tmp_path):
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("Events", {n: c.type.content for n, c in columns_of(events).items()})
        file["Events"].extend(columns_of(events))
    with uproot.open(tmp_path / "events.root") as file:
        tree = file["Events"]
        found = qmap.map_events(tree.arrays(library=library) if library else tree, key="event")
    assert {n: [row.tolist() for row in found[n]] for n in TARGETS} == by_loop(qmap, events)


def test_rows_may_be_big_endian_arrays(qmap):
    def split(order):
        return {
            name: np.split(values.astype(values.dtype.newbyteorder(order)), [2, 2])
            for name, values in flat_events(5).items()
        }

    expected = qmap.map_events(split("<"))
    for name, column in qmap.map_events(split(">")).items():
        assert list(map(list, column)) == list(map(list, expected[name]))
