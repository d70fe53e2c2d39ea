"""The tables, weights and keys that `closure` takes."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    discrete,
    jagged,
    samples,
)
from scipy import stats

import pyqmap

SIM, DATA = samples(4000)
SQUARE = {"square": lambda table: table["y"] ** 2}


@pytest.fixture(scope="module")
def baseline():
    return closure_metrics(built_map(), SIM, DATA, derived=SQUARE)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, ak.Array])
def test_libraries_agree(library, baseline):
    assert closure_metrics(built_map(), library(SIM), library(DATA), derived=SQUARE) == baseline


@pytest.mark.parametrize(
    "convert", [ak.Array, lambda t: ak.to_arrow_table(t, extensionarray=False)]
)
def test_jagged_tables_count_objects(convert, baseline):
    sim, data = (convert(jagged(table, np.tile([0, 1, 3], 1000))) for table in (SIM, DATA))
    found = closure_metrics(built_map(), sim, data, derived=SQUARE, sim_weight=np.full(3000, 2.0))
    events = baseline["events"] | {"table_rows": {"sim": 3000, "data": 3000}}
    assert found == baseline | {"events": events}


def test_units_of_weights_do_not_matter(baseline):
    found = closure_metrics(
        built_map(),
        SIM,
        DATA,
        derived=SQUARE,
        sim_weight=np.full(4000, 1e-170),
        data_weight=[1e170] * 4000,
    )
    assert found == baseline


def test_units_of_a_control_do_not_matter(baseline):
    found = closure_metrics(
        built_map(), *(table | {"z": table["z"] * 1e-7} for table in (SIM, DATA))
    )
    assert found["columns"]["y"]["ks_after"] == pytest.approx(baseline["columns"]["y"]["ks_after"])


def test_non_finite_rows_are_dropped_with_one_warning(baseline):
    extra = {"x": [np.nan, 0, 0], "z": [0, 0, 0], "y": [0, np.inf, np.nan]}
    sim = {name: np.r_[SIM[name], extra[name]] for name in SIM}
    with pytest.warns(UserWarning, match=r"3 of 4003 rows of sim \(1 in 'x', 2 in 'y'\)") as seen:
        found = pyqmap.closure(built_map(), sim, DATA, derived=SQUARE).metrics
    assert len(seen) == 1
    assert seen[0].filename == __file__
    assert found["columns"] == baseline["columns"]
    assert found["events"]["dropped"] == {"sim": 3, "data": 0}


def test_key_gives_the_draws_of_map_events():
    sim, data = (jagged(discrete("counts", side, 0), np.tile([1, 2], 10_000)) for side in (0, 1))
    qmap, key = pyqmap.fit(sim, data, y="y"), np.arange(20_000)
    corrected = ak.flatten(qmap.map_events(sim, key=key)["y"]).to_numpy()
    gap = stats.ks_2samp(corrected, ak.flatten(data["y"]).to_numpy(), method="asymp").statistic
    assert closure_metrics(qmap, sim, data, key=key)["columns"]["y"]["ks_after"] == pytest.approx(
        gap
    )


def test_integer_target_survives_a_dropped_row():
    sim, data = (table | {"y": np.rint(table["y"]).astype(int)} for table in (SIM, DATA))
    with pytest.warns(UserWarning, match="1 in 'x'"):
        found = closure_metrics(built_map(step=1), sim | {"x": np.r_[np.nan, SIM["x"][1:]]}, data)
    assert found["events"]["sim"] == 3999
