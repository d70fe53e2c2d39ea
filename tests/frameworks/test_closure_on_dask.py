import awkward as ak
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pytest
from closure_cases import built_map, samples

import pyqmap


def frame(table):
    return dd.from_pandas(pd.DataFrame(table), npartitions=3)


def jagged(table):
    counts = np.tile([1, 3], 250)
    return dak.from_awkward(ak.Array({n: ak.unflatten(v, counts) for n, v in table.items()}), 3)


@pytest.mark.parametrize("lazy", [frame, jagged])
def test_closure_reads_dask_collections(lazy):
    tables, derived = samples(1000), {"square": lambda table: table["y"] ** 2}
    expected = pyqmap.closure(built_map(), *tables, derived=derived).metrics
    if lazy is jagged:
        expected["events"]["table_rows"] = {"sim": 500, "data": 500}
    assert pyqmap.closure(built_map(), *map(lazy, tables), derived=derived).metrics == expected
