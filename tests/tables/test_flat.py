"""Every kind of flat table gives what a dict of plain arrays gives."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from table_samples import OPTIONS, flat_events

import pyqmap

LONG = 140_000  # longer columns are converted a slice at a time


def each(convert):
    return lambda columns: {name: convert(values) for name, values in columns.items()}


def structured(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray)


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype)


def in_chunks(values):
    return pa.chunked_array(np.array_split(values, 7))


TABLES = {
    "structured": structured,
    "masked structured": lambda columns: np.ma.array(structured(columns)),
    "pandas": lambda columns: pd.DataFrame(columns).rename(index=lambda row: -row),
    "pandas nullable": lambda columns: pd.DataFrame(each(pd.array)(columns)),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow chunks": lambda columns: pa.table(each(in_chunks)(columns)),
    "awkward": ak.Array,
    "awkward from arrow": lambda columns: ak.from_arrow(pa.table(columns)),
    "masked": each(np.ma.array),
    "strided": each(lambda values: np.repeat(values[::-1], 2)[::-2]),
    "read-only": each(read_only),
    "big-endian": each(lambda values: values.astype(values.dtype.newbyteorder(">"))),
}

WITH_NULLS = {
    "masked": lambda values, null: np.ma.array(values, mask=null),
    "pandas nullable": lambda values, null: pd.Series(pd.array(values)).mask(null),
    "pandas arrow": lambda values, null: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(values, mask=null))
    ),
    "polars": lambda values, null: pl.Series(pa.array(values, mask=null)),
    "arrow": lambda values, null: pa.array(values, mask=null),
    "objects": lambda values, null: np.where(null, None, values.astype(object)),
    "list": lambda values, null: np.where(null, None, values.astype(object)).tolist(),
}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        assert_array_equal(np.asarray(found[name]), expected[name], strict=True)


@pytest.fixture(scope="module")
def events():
    return flat_events(LONG)


@pytest.fixture(scope="module")
def corrected(qmap, events):
    return qmap.map_events(events, key="event")


def head(columns, size=50):
    return {name: values[:size] for name, values in columns.items()}


@pytest.mark.parametrize("size", [0, 1, 500, LONG])
@pytest.mark.parametrize("kind", TABLES)
def test_kinds_of_table(qmap, events, corrected, kind, size):
    table = TABLES[kind](head(events, size))
    assert_same(qmap.map_events(table, key="event"), head(corrected, size))


@pytest.mark.parametrize("kind", TABLES)
def test_fit_on_kinds_of_table(events, kind):
    plain = head(events, 300)
    fits = [
        pyqmap.fit(table, table, y="width", sim_weight="hits", **OPTIONS).map_events(plain)
        for table in (TABLES[kind](plain), plain)
    ]
    assert_same(*fits)


@pytest.mark.parametrize("size", [50, LONG])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
@pytest.mark.parametrize("kind", WITH_NULLS)
def test_nulls_are_nan(qmap, events, kind, dtype, size):
    table = head(events, size) | {"hits": events["hits"][:size].astype(float)}
    values, null = table["rho"].astype(dtype), np.arange(size) == size - 2
    found = qmap.map_events(table | {"rho": WITH_NULLS[kind](values, null)})
    assert_array_equal(np.isnan(found["width"]), null)
    assert_same(found, qmap.map_events(table | {"rho": np.where(null, np.nan, values)}))


@pytest.mark.parametrize("kind", WITH_NULLS)
def test_an_integer_target_with_nulls_comes_back_float64(qmap, events, corrected, kind):
    null = np.arange(50) == 3
    table = head(events) | {"hits": WITH_NULLS[kind](events["hits"][:50], null)}
    expected = np.where(null, np.nan, corrected["hits"][:50])
    assert_array_equal(qmap.map_events(table, key="event")["hits"], expected, strict=True)


def test_python_numbers(qmap):
    event = {"pt": [Decimal("30.5")], "rho": (True,), "width": [1], "iso": [0], "hits": [40]}
    found = qmap.map_events(event)
    assert tuple(values[0] for values in found.values()) == qmap.map_event(30.5, 1, 1, 0, 40)


@pytest.mark.parametrize(
    "column",
    [
        ["1.5"] * 50,
        np.array([b"1.5"] * 50),
        np.array([1.5] * 49 + ["1.5"], object),
        pd.Series(["1.5"] * 50),
        pd.Series(["a"] * 50, dtype="category"),
        pl.Series(["1.5"] * 50),
        pa.array(["1.5"] * 50),
        ak.Array(["1.5"] * 50),
        ak.Array([None] + ["1.5"] * 49),
        ak.Array([{"x": 1.5}] * 50),
        np.ones(50, complex),
        np.zeros(50, "datetime64[s]"),
    ],
    ids=lambda column: type(column).__name__,
)
def test_what_is_not_a_number_raises(qmap, events, column):
    with pytest.raises(TypeError, match=r"column 'rho' of events holds .* convert it to numbers"):
        qmap.map_events(head(events) | {"rho": column})


def test_a_plain_array_shows_the_remedy(qmap):
    with pytest.raises(TypeError, match=r"dict\(zip\(names, X.T\), y=y\)"):
        qmap.map_events(np.ones((10, 5)))


@pytest.mark.parametrize("table", [None, [1, 2], "photons.root", pl.LazyFrame({"pt": [1.0]})])
def test_what_is_not_a_table_raises(qmap, table):
    with pytest.raises(TypeError, match=f"events is a {type(table).__name__}"):
        qmap.map_events(table)


@pytest.mark.parametrize("kind", TABLES)
def test_a_misspelt_column_gets_the_nearest_names(qmap, events, kind):
    table = TABLES[kind]({n.replace("width", "Widht"): v for n, v in head(events).items()})
    with pytest.raises(ValueError, match="no column 'width'; did you mean 'Widht'"):
        qmap.map_events(table)


@pytest.mark.parametrize(
    ("rho", "message"),
    [
        (np.ones(49), "has 49 rows, but"),
        (np.ones((50, 2)), r"shape \(50, 2\)"),
        (1.0, r"shape \(\)"),
    ],
)
def test_columns_of_another_shape_raise(qmap, events, rho, message):
    with pytest.raises(ValueError, match=f"column 'rho' of events .*{message}"):
        qmap.map_events(head(events) | {"rho": rho})


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u4", "i8", ">u8", object])
def test_the_width_of_a_key_does_not_matter(qmap, events, dtype):
    key = np.arange(50) - (0 if np.dtype(dtype).kind == "u" else 25)
    found = qmap.map_events(head(events), key=key.astype(dtype))
    for row, number in enumerate(key.tolist()):
        expected = qmap.map_event(*(events[name][row] for name in qmap.inputs), key=number)
        assert (found["iso"][row], found["hits"][row]) == expected[1:]


@pytest.mark.parametrize(
    "convert", [np.array, list, pd.array, pl.Series, pa.array, ak.Array, lambda k: k.astype(object)]
)
def test_keys_that_floats_would_merge_stay_apart(qmap, convert):
    event = {"pt": 50, "rho": 20, "width": 2, "iso": 0, "hits": 40}
    table = {name: np.full(100, value) for name, value in event.items()}
    run, numbers = np.full(100, -1, np.int8), np.arange(100, dtype=np.uint64) + np.uint64(2**63)
    found = qmap.map_events(table | {"run": run}, key=["run", convert(numbers)])["iso"]
    assert found.tolist() == [qmap.map_event(*event.values(), key=(-1, n))[1] for n in numbers]
    assert len(set(found)) > 20


@pytest.mark.parametrize("kind", WITH_NULLS)
def test_a_key_with_nulls_raises(qmap, events, kind):
    key = WITH_NULLS[kind](np.arange(LONG), np.arange(LONG) == LONG - 1)
    with pytest.raises(TypeError, match="key needs integers without nulls"):
        qmap.map_events(events, key=key)


def test_a_key_of_floats_raises(qmap, events):
    with pytest.raises(TypeError, match="column 'rho' of events holds floats"):
        qmap.map_events(head(events), key=["event", "rho"])


@pytest.mark.parametrize("kind", [*TABLES, "nulls"])
@pytest.mark.filterwarnings("ignore:the key .* repeats")  # in the copies of a table
def test_columns_are_not_copied_whole(qmap, events, kind):
    def memory_beyond_results(repeats):
        columns = {name: np.tile(values, repeats) for name, values in events.items()}
        if kind == "nulls":
            columns["hits"] = np.ma.masked_equal(columns["hits"], 40)
        table = TABLES.get(kind, dict)(columns)
        tracemalloc.start()
        results = qmap.map_events(table, key="event", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - sum(values.nbytes for values in results.values())

    assert memory_beyond_results(5) - memory_beyond_results(1) < 4 * LONG * 3  # 3 bytes an event


def test_eight_threads_share_one_map(qmap, events, corrected, tmp_path):
    qmap.save(tmp_path / "map.qmap")
    shared = pyqmap.load(tmp_path / "map.qmap")  # nothing is built yet, so the threads race for it

    def work(thread):
        for size in np.roll([1, 30, 700, 20_000], thread):
            assert_same(shared.map_events(head(events, size), key="event"), head(corrected, size))
            row = size + thread
            found = shared.map_event(
                *(events[n][row] for n in qmap.inputs), key=events["event"][row]
            )
            assert found[1:] == (corrected["iso"][row], corrected["hits"][row])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_numpy_columns_import_no_other_library(qmap, tmp_path):
    qmap.save(tmp_path / "map.qmap")
    script = """
import sys, pyqmap
qmap = pyqmap.load("map.qmap")
qmap.map_events({name: [1.0, 2.0] for name in qmap.inputs})
print(*{"awkward", "dask", "pandas", "polars", "pyarrow"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""


def test_a_repeated_name_is_refused(qmap):
    table = pa.table(flat_events(3))
    with pytest.raises(ValueError, match="events has 2 columns named 'pt'"):
        qmap.map_events(table.append_column("pt", table["pt"]))


def test_a_list_of_keys_may_span_all_of_uint64(qmap):
    events, key = flat_events(50), [2**64 - 1 - i if i % 2 else i for i in range(50)]
    expected = qmap.map_events(events, key=np.array(key, np.uint64))
    for name, column in qmap.map_events(events, key=key).items():
        assert_array_equal(column, expected[name])


@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda rows: pa.chunked_array([rows[:1], rows[1:]], pa.list_(pa.float32(), 2)),
        pl.Series,
        pd.Series,
    ],
)
def test_match_takes_columns_of_lists(column):
    q_sim, q_data = column([[0.0, 2.0], [0.0, None], None]), column([[10.0, 14.0]] * 3)
    assert_array_equal(pyqmap.match([1, 1, 1], q_sim, q_data), [12, np.nan, np.nan])


def test_a_column_that_refuses_to_be_an_array_is_named(qmap):
    class Attached:  # as a tensor that requires a gradient
        dtype = "float32"

        def __array__(self, *arguments, **keywords):
            raise RuntimeError("detach it")

    with pytest.raises(ValueError, match=r"column 'pt' of events .*detach it"):
        qmap.map_events(flat_events(3) | {"pt": Attached()})
