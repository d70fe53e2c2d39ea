import awkward as ak
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pytest
from impact_cases import (
    CUTS,
    DERIVED,
    assert_close,
    impact_metrics,
    map_with_members,
    signal,
    without_dependence,
)


def frame(table):
    """Its first partition is empty, and its second has a negative total weight."""
    table["w"][300:600] *= -0.1
    whole = pd.DataFrame(table).assign(row=np.arange(2400))
    lazy = dd.from_pandas(whole, npartitions=8)
    return whole[300:], lazy[lazy["row"] >= 300]


def jagged(table):
    counts = np.tile([0, 1, 3], 600)
    whole = ak.Array(
        {n: ak.unflatten(v, counts) for n, v in table.items()} | {"w": table["w"][:1800]}
    )
    return whole, dak.from_awkward(whole, 3)


@pytest.mark.parametrize("rows", [500, 10**6])
@pytest.mark.parametrize("tables", [frame, jagged])
def test_every_row_of_a_dask_collection_counts(tables, rows, monkeypatch):
    monkeypatch.setattr("pyqmap._validation.samples.thinning.CHECKED_ROWS", rows)
    expected, found = (
        impact_metrics(map_with_members(), own, weight=own["w"], cuts=CUTS, derived=DERIVED)
        for own in tables(signal(2400))
    )
    dependence = [own["columns"]["y"]["dependence"] for own in (found, expected)]
    assert dependence[0] == pytest.approx(dependence[1], rel=0.1)
    assert_close(without_dependence(found), without_dependence(expected))
