"""A missing value is missing in every encoding, and a key is one identity for each row."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from maps import built
from numpy.testing import assert_array_equal

QMAP = built("low atom").inverse()
OTHERS = {"b": [0.5, 0.5, 0.5], "y": [-1.5, 1.0, 2.0]}
VALUES = [1.0, None, 2.0]
CODED = pa.array(VALUES).dictionary_encode()


@pytest.mark.parametrize(
    "column",
    [
        CODED,
        pa.chunked_array([CODED[:1], CODED[1:]]),
        pa.array(VALUES).dictionary_encode(null_encoding="encode"),
        pa.chunked_array([pa.array([1, None, 2]).dictionary_encode()]),
        pc.run_end_encode(pa.array(VALUES)),
        pd.Series(pd.Categorical([1, None, 2])),
        pd.Series(pd.arrays.ArrowExtensionArray(CODED)),
        pd.Series(pd.arrays.SparseArray([1, np.nan, 2])),
        pl.Series(VALUES),
        ak.to_arrow(ak.Array(VALUES)),
        ak.enforce_type(VALUES, "?float32"),
        [1.0, np.ma.masked, 2.0],
        [1.0, pd.NA, 2.0],
    ],
    ids=lambda column: type(column).__name__,
)
def test_a_null_gives_none_or_nan_in_its_own_row(column):
    expected = QMAP.map_events(OTHERS | {"a": [1.0, np.nan, 2.0]})["y"]
    assert_array_equal(
        np.array(QMAP.map_events(OTHERS | {"a": column})["y"].tolist(), float), expected
    )


@pytest.mark.parametrize(
    "column",
    [
        [np.array([1.0]), np.ma.masked_equal([-9.0, 2.0], -9)],
        pa.ListArray.from_arrays([0, 1, 3], CODED),
        pd.Series([[1.0], [None, 2.0]]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_a_null_within_a_list(column):
    expected = QMAP.map_events(OTHERS | {"a": [1.0, np.nan, 2.0]})["y"]
    found = QMAP.map_events({"a": column, "b": [0.5, 0.5], "y": ak.Array([[-1.5], [1.0, 2.0]])})
    assert_array_equal(np.array(ak.flatten(found["y"]).tolist(), float), expected)


def test_the_levels_of_an_index_are_the_parts_of_a_key():
    frame = pd.DataFrame(
        {"a": 0.0, "b": 0.0, "y": -1.5}, pd.MultiIndex.from_product([range(9)] * 2)
    )
    parts = [frame.index.get_level_values(level).to_numpy() for level in (0, 1)]
    expected = QMAP.map_events(frame, key=parts)["y"]
    assert len(set(expected)) > 1
    assert_array_equal(QMAP.map_events(frame, key=frame.index)["y"], expected)
    for key in frame.index.to_flat_index(), ak.Array(np.transpose(parts)):
        with pytest.raises(TypeError, match="one identity for each row"):
            QMAP.map_events(frame, key=key)


def test_typetracers_give_the_results_types():
    events = ak.Array({"a": [[1.0], []], "b": [0.5, 1], "y": [[None], []], "event": [1, 2]})
    events["y"] = ak.enforce_type(events["y"], "var * ?float32")
    tracer = ak.Array(events.layout.to_typetracer(forget_length=True))
    found, expected = (QMAP.map_events(own, key="event")["y"] for own in (tracer, events))
    assert (ak.backend(found), found.type.content) == ("typetracer", expected.type.content)
