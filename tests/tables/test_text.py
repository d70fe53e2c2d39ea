"""A column of text, from any library, is mapped as the indices of its labels would be."""

import enum
import pickle

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from text_case import LABELS, built_maps

import pyqmap
from pyqmap._tables import Events

LABELLED, PLAIN = built_maps()
OWN_ORDER = ["unused", *LABELS[::-1]]


def in_chunks(column):
    """Each chunk has a dictionary of its own."""
    pieces = column[:1], column[1:7], [], column[7:]
    return pa.chunked_array([pa.array(own, pa.string()).dictionary_encode() for own in pieces])


def masked(column):
    return np.ma.array([own or "hidden" for own in column], mask=[own is None for own in column])


def numpy_strings(column):
    if not hasattr(np.dtypes, "StringDType"):
        pytest.skip("NumPy 2 has this type")
    return np.array(column, np.dtypes.StringDType(na_object=None))


WITH_NULLS = {
    "list": list,
    "list with NaN": lambda column: [own or float("nan") for own in column],
    "objects": lambda column: np.array(column, object),
    "masked": masked,
    "StringDType": numpy_strings,
    "pandas": pd.Series,
    "pandas objects": lambda column: pd.Series(column, dtype=object),
    "pandas python": lambda column: pd.Series(column, dtype="string[python]"),
    "pandas pyarrow": lambda column: pd.Series(column, dtype="string[pyarrow]"),
    "pandas Arrow": lambda column: pd.Series(column, dtype=pd.ArrowDtype(pa.string())),
    "pandas dictionary": lambda column: pd.Series(pd.arrays.ArrowExtensionArray(in_chunks(column))),
    "pandas category": lambda column: pd.Series(pd.Categorical(column, OWN_ORDER)),
    "Categorical": pd.Categorical,
    "Index": pd.Index,
    "polars": pl.Series,
    "polars Categorical": lambda column: pl.Series(column, dtype=pl.Categorical),
    "polars Enum": lambda column: pl.Series(column, dtype=pl.Enum(OWN_ORDER)),
    "arrow": pa.array,
    "arrow large": lambda column: pa.array(column, pa.large_string()),
    "arrow view": lambda column: pa.array(column, pa.string_view()),
    "arrow binary": lambda column: pa.array(column, pa.binary()),
    "arrow slice": lambda column: pa.array([None, "unused", *column])[2:],
    "arrow chunks": lambda column: pa.chunked_array([column[:5], column[5:]], pa.string()),
    "arrow dictionaries": in_chunks,
    "arrow null entry": lambda column: pc.dictionary_encode(pa.array(column), "encode"),
    "arrow null entries": lambda column: pa.chunked_array(
        [pc.dictionary_encode(pa.array(own), "encode") for own in (column[:5], column[5:])]
    ),
    "arrow runs": lambda column: pc.run_end_encode(pa.array(column)),
    "awkward": ak.Array,
    "awkward slice": lambda column: ak.Array(["unused", *column])[1:],
    "awkward categorical": lambda column: ak.from_arrow(pa.array(column).dictionary_encode()),
}
KINDS = WITH_NULLS | {
    "U": np.array,
    "U big-endian": lambda column: np.array(column, ">U20"),
    "U strided": lambda column: np.repeat(column, 2)[::2],
    "S": lambda column: np.array([own.encode() for own in column]),
    "enum": lambda column: list(map(enum.StrEnum("Era", {own: own for own in LABELS}), column)),
}


def coded_events(size=60, seed=0):
    rng = np.random.default_rng(seed)
    numbers = dict(zip(("pt", "y", "z"), rng.normal(size=(3, size)), strict=True))
    return {"era": rng.integers(len(LABELS), size=size).astype(float)} | numbers


def labels_of(codes):
    return [None if np.isnan(code) else LABELS[int(code)] for code in codes]


def assert_same(found, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(np.array(list(found[name]), float), values)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_text_gives_the_results_of_its_codes(kind):
    events = coded_events()
    table = events | {"era": KINDS[kind](labels_of(events["era"]))}
    assert_same(LABELLED.map_events(table), PLAIN.map_events(events))


@pytest.mark.parametrize("kind", WITH_NULLS)
def test_a_missing_label_is_like_nan(kind):
    events = coded_events()
    events["era"][[0, 9, 59]] = np.nan
    table = events | {"era": KINDS[kind](labels_of(events["era"]))}
    assert_same(LABELLED.map_events(table), PLAIN.map_events(events))


@pytest.mark.parametrize("kind", ["list", "pandas category", "polars", "arrow", "awkward"])
def test_a_label_that_the_map_lacks_is_named(kind):
    events = coded_events()
    table = events | {"era": KINDS[kind]([*labels_of(events["era"][1:]), "unused"])}
    with pytest.raises(ValueError, match=r"'era' is 'unused', since its labels are '007', '10'"):
        LABELLED.map_events(table)


def test_all_calls_take_labels_on_every_backend(backend):
    events = coded_events(5000)
    table = events | {"era": labels_of(events["era"])}
    for call, arguments in ("map_events", ()), ("cdf", ["data"]), ("quantiles", ["sim"]):
        found = getattr(LABELLED, call)(table, *arguments, backend=backend)
        assert_same(found, getattr(PLAIN, call)(events, *arguments, backend=backend))


@pytest.mark.parametrize("dtype", ["U5", ">U7", "S5"])
def test_long_columns_of_thousands_of_labels(dtype):
    """Some of the labels share a hash, and some are the start of others."""
    labels = tuple(sorted([f"{index:x} " for index in range(5000)] + list(map(str, range(5000)))))
    events = coded_events(30_000) | {"era": np.random.default_rng(0).integers(10_000, size=30_000)}
    column = np.array(labels, dtype)[events["era"]].repeat(2)[::2]
    codes = built_maps(labels=labels)[0]._codebooks["era"].codes
    [text] = Events([("era", column)], [], texts=[0]).flattened().columns
    np.testing.assert_array_equal(codes(text), events["era"])


def test_one_event_takes_its_label():
    for code, label in enumerate(LABELS):
        assert LABELLED.map_event(label, 0.1, 0.2, 0.3) == PLAIN.map_event(code, 0.1, 0.2, 0.3)
    assert np.isnan(LABELLED.map_event(None, 0.1, 0.2, 0.3)).all()
    with pytest.raises(ValueError, match="'era' is '2024'"):
        LABELLED.map_event("2024", 0.1, 0.2, 0.3)
    with pytest.raises(TypeError, match="got 1 values; give 4"):
        LABELLED.map_event("2023")


@pytest.mark.parametrize("number", [1, 7, 2023, 1.0, True])
def test_numbers_are_never_taken_for_codes(number):
    with pytest.raises(TypeError, match=r"'era' is .*, but it is a category"):
        LABELLED.map_event(number, 0.1, 0.2, 0.3)
    for column in np.full(60, number), pd.Categorical([number] * 60), ["2023"] + [number] * 59:
        with pytest.raises(TypeError, match=r"'era'.* holds.*text"):
            LABELLED.map_events(coded_events() | {"era": column})


def test_columns_without_any_label_need_no_type():
    assert len(LABELLED.map_events({name: [] for name in LABELLED.inputs})["z"]) == 0
    for column in [None] * 60, pl.Series([None] * 60, dtype=pl.String), pa.nulls(60, pa.string()):
        assert np.isnan(LABELLED.map_events(coded_events() | {"era": column})["z"]).all()


def test_only_a_category_may_hold_text():
    table = coded_events() | {"era": ["2023"] * 60}
    with pytest.raises(TypeError, match=r"column 'y' of events holds .* convert it to numbers"):
        LABELLED.map_events(table | {"y": ["2023"] * 60})
    with pytest.raises(TypeError, match=r"column 'era' of events holds .* convert it to numbers"):
        PLAIN.map_events(table)


@pytest.mark.parametrize("library", [ak.Array, pa.array, pl.Series, pd.Series, list])
@pytest.mark.parametrize("of_objects", [False, True])
def test_labels_of_events_or_of_objects_beside_jagged_columns(library, of_objects):
    counts = np.random.default_rng(0).poisson(1.5, 40)
    events, of_events = coded_events(counts.sum()), coded_events(40)["era"]
    era = ak.unflatten(labels_of(events["era"]), counts).tolist()
    if not of_objects:
        events["era"], era = np.repeat(of_events, counts), labels_of(of_events)
        era[counts.argmin()] = "of an event without objects"
    table = {name: library(ak.unflatten(own, counts).tolist()) for name, own in events.items()}
    found = LABELLED.map_events(table | {"era": library(era)})
    assert type(found["z"]) is type(PLAIN.map_events(table)["z"])
    flat = {
        name: [value for row in ak.to_list(own) for value in row] for name, own in found.items()
    }
    assert_same(flat, PLAIN.map_events(events))


def test_labels_survive_a_file_a_pickle_and_the_inverse(tmp_path):
    LABELLED.save(tmp_path / "m.qmap")
    copies = pyqmap.load(tmp_path / "m.qmap"), pickle.loads(pickle.dumps(LABELLED))
    for qmap in *copies, LABELLED.inverse():
        assert [control.labels for control in qmap.controls] == [LABELS, None]
        assert qmap.info["labels"] == {"era": list(LABELS)}
