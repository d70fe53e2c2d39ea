"""What `apply` says and writes of the objects that a map does not cover."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from closure_cases import built_map

import pyqmap

RANGED = built_map(ranges=((0.0, 1.0), (0.0, 1.0)))._model
QMAP = pyqmap.QuantileMap(replace(RANGED, provenance={"job": {"select": "x < 1"}}))


@pytest.mark.parametrize("suffix", ["parquet", "root"])
@pytest.mark.usefixtures("small_batches")
def test_objects_are_counted_and_marked(shell, suffix):
    QMAP.save("m.qmap")
    x = ak.unflatten(np.tile([0.5, 0.5, 2, 0.25], 500), np.tile([3, 0, 1], 500))
    ak.to_parquet(ak.Array({"x": x, "z": x * 0, "y": x}), "in.parquet")

    def marks(path):
        table = (
            ak.from_parquet(path) if suffix == "parquet" else uproot.open(path)["Events"].arrays()
        )
        return table["pyqmap_covered"].tolist()

    status, out, err = shell(f"apply m.qmap in.parquet -o a.{suffix} --covered")
    assert (status, err.count("\n")) == (0, 1)
    assert "500 of the 2,000 corrected objects" in out
    assert "fitted with: x < 1" in out
    assert "by extrapolation: 25.0% in 'x' (the map covers 0 to 1)" in err
    assert "--select" not in err
    assert marks(f"a.{suffix}") == (x < 1).tolist()
    out = shell.ok(f"apply m.qmap in.parquet -o b.{suffix} --covered --select 'x == 0.5'")
    assert "fitted with" not in out
    assert marks(f"b.{suffix}") == (x == 0.5).tolist()


def test_from_python(tmp_path):
    pd.DataFrame({"x": [0.5, 2, None], "z": 0, "y": 0.0}).to_csv(tmp_path / "in.csv", index=False)
    with pytest.warns(UserWarning, match="50.0% of the objects"):
        [path] = pyqmap.apply(QMAP, tmp_path / "in.csv", tmp_path / "out.csv", covered=True)
    assert pd.read_csv(path)["pyqmap_covered"].tolist() == [True, False, False]
