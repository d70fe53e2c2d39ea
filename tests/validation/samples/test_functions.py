"""What the user's functions see, and the weights that their values get."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from closure_cases import (
    built_map,
    closure_metrics,
    jagged,
    samples,
)

import pyqmap

SIM, DATA = samples(4000)
SQUARE = {"square": lambda table: table["y"] ** 2}


def test_derived_quantities_of_whole_events_and_of_pairs():
    rng = np.random.default_rng(0)
    counts = [rng.poisson(mean, 8000) for mean in (1.5, 1.2)]
    sim, data = (
        jagged({name: v[: n.sum()] for name, v in table.items()}, n)
        for table, n in zip(samples(14_000, "same"), counts, strict=True)
    )
    derived = {
        "sum": lambda table: ak.sum(table["y"], axis=1),
        "second": lambda table: ak.pad_none(table["y"], 2)[:, 1],
        "pairs": lambda table: np.add(*ak.unzip(ak.combinations(table["y"], 2))),
    }
    found = closure_metrics(
        built_map(), sim, data, derived=derived, data_weight=rng.uniform(1, 2, 8000)
    )["columns"]
    for name in derived:
        assert found[name]["verdict"] == "pass"
        assert found[name]["ks_before"] > 2 * found[name]["ks_after"]
    with pytest.raises(ValueError, match="sim_weight is per object"):
        closure_metrics(built_map(), sim, data, derived=derived, sim_weight=ak.ones_like(sim["y"]))


def test_derived_sees_corrected_targets_and_other_columns():
    sim, data = (table | {"half": table["x"] * 0 + 0.5} for table in (SIM, DATA))
    derived = {
        "scaled": lambda table: table["half"] * table["y"],
        "central": lambda table: np.where(abs(table["x"]) < 0.2, table["y"], np.nan),
    }
    found = closure_metrics(built_map(), sim, data, derived=derived)["columns"]
    for measure in "ks_before", "ks_after", "ks_noise":
        assert found["scaled"][measure] == found["y"][measure]
    assert found["central"]["verdict"] == "pass"
    assert found["central"]["ks_noise"] > found["y"]["ks_noise"]


@pytest.mark.parametrize("library", [dict, pd.DataFrame, pl.DataFrame, pa.table, ak.Array])
def test_derived_reads_attributes_and_labels_and_may_work_in_place(library):
    def in_place(table):
        y = table["y"]
        y *= y
        return y

    sim, data = (
        {name: values.copy() for name, values in table.items()} | {"site": np.full(4000, "north")}
        for table in (SIM, DATA)
    )
    derived = {
        "in place": in_place,
        "attribute": lambda table: table.y**2,
        "label": lambda table: np.where(table["site"] == "north", table["y"] ** 2, np.nan),
        "listed": lambda table: dict(table)["y"] ** 2 if "y" in table else None,
    }
    found = closure_metrics(built_map(), library(sim), library(data), derived=derived)["columns"]
    expected = closure_metrics(
        built_map(), SIM, DATA, derived=dict.fromkeys(derived, SQUARE["square"])
    )["columns"]
    assert found == expected
    assert np.array_equal(sim["y"], SIM["y"])


def test_a_cut_on_whole_events_of_a_jagged_table():
    sim, data = (
        ak.zip({name: ak.unflatten(values, 2) for name, values in table.items()})
        for table in samples(20_000, "same")
    )
    report = pyqmap.closure(built_map(), sim, data, cuts={"any": lambda t: ak.any(t.y > 3, -1)})
    cut = report.metrics["cuts"]["any"]
    assert cut["data"] == pytest.approx(np.mean(ak.any(data.y > 3, -1)), rel=0.02)
    assert (cut["verdict"], cut["has_power"]) == ("pass", True)
    assert len(report.weights["sim"]) == 20_000
    assert "20,000 data objects of 10,000 and 10,000 events" in str(report)
