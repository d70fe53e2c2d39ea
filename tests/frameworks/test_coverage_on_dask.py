"""Coverage of Dask's collections."""

import awkward as ak
import dask.array as da
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pytest
from closure_cases import built_map

QMAP = built_map(ranges=((0.0, 1.0), (0.0, 1.0)))
TABLE = dict(zip("xzy", np.random.default_rng(0).uniform(0, 1.5, (3, 2000)), strict=True))
KINDS = {
    "frame": lambda: dd.from_pandas(pd.DataFrame(TABLE), 5),
    "array": lambda: {name: da.from_array(own, 400) for name, own in TABLE.items()},
    "jagged": lambda: dak.from_awkward(ak.unflatten(ak.zip(TABLE), 2), 5),
}


@pytest.mark.parametrize("kind", KINDS)
def test_covers_stays_lazy_and_the_warning_comes_once(kind):
    covered = QMAP.covers(KINDS[kind]()).compute(scheduler="threads")
    flat = ak.flatten(covered) if kind == "jagged" else covered
    assert flat.tolist() == ((TABLE["x"] <= 1) & (TABLE["z"] <= 1)).tolist()
    lazy = QMAP.map_events(KINDS[kind]())["y"]
    with pytest.warns(UserWarning, match="unlike the map's training events") as caught:
        lazy.compute(scheduler="threads")
    assert len(caught) == 1
