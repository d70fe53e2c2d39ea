"""The tables, maps and arguments that closure takes, and those it refuses."""

import json

import awkward as ak
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from closure_cases import built_map, samples
from scipy import stats

import pyqmap

SIM, DATA = samples(4000)
SQUARE = {"square": lambda table: table["y"] ** 2}


def metrics(sim=SIM, data=DATA, qmap=None, **options):
    found = pyqmap.closure(qmap or built_map(), sim, data, **options).metrics
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    return found


@pytest.fixture(scope="module")
def baseline():
    return metrics(derived=SQUARE)


def jagged(table, counts):
    return ak.Array({name: ak.unflatten(values, counts) for name, values in table.items()})


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, ak.Array])
def test_libraries_agree(library, baseline):
    assert metrics(library(SIM), library(DATA), derived=SQUARE) == baseline


@pytest.mark.parametrize(
    "convert", [ak.Array, lambda t: ak.to_arrow_table(t, extensionarray=False)]
)
def test_jagged_tables_count_objects(convert, baseline):
    sim, data = (convert(jagged(table, np.tile([0, 1, 3], 1000))) for table in (SIM, DATA))
    found = metrics(sim, data, derived=SQUARE, sim_weight=np.full(3000, 2.0))
    events = baseline["events"] | {"table_rows": {"sim": 3000, "data": 3000}}
    assert found == baseline | {"events": events}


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
    found = metrics(sim, data, derived=derived, data_weight=rng.uniform(1, 2, 8000))["columns"]
    for name in derived:
        assert found[name]["verdict"] == "pass"
        assert found[name]["ks_before"] > 2 * found[name]["ks_after"]
    with pytest.raises(ValueError, match="sim_weight is per object"):
        metrics(sim, data, derived=derived, sim_weight=ak.ones_like(sim["y"]))


def test_derived_sees_corrected_targets_and_other_columns():
    sim, data = (table | {"half": table["x"] * 0 + 0.5} for table in (SIM, DATA))
    derived = {
        "scaled": lambda table: table["half"] * table["y"],
        "central": lambda table: np.where(abs(table["x"]) < 0.2, table["y"], np.nan),
    }
    found = metrics(sim, data, derived=derived)["columns"]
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
    found = metrics(library(sim), library(data), derived=derived)["columns"]
    expected = metrics(derived=dict.fromkeys(derived, SQUARE["square"]))["columns"]
    assert found == expected
    assert np.array_equal(sim["y"], SIM["y"])


def test_units_of_weights_do_not_matter(baseline):
    found = metrics(derived=SQUARE, sim_weight=np.full(4000, 1e-170), data_weight=[1e170] * 4000)
    assert found == baseline


def test_units_of_a_control_do_not_matter(baseline):
    found = metrics(*(table | {"z": table["z"] * 1e-7} for table in (SIM, DATA)))
    assert found["columns"]["y"]["ks_after"] == pytest.approx(baseline["columns"]["y"]["ks_after"])


def test_non_finite_rows_are_dropped_with_one_warning(baseline):
    extra = {"x": [np.nan, 0, 0], "z": [0, 0, 0], "y": [0, np.inf, np.nan]}
    sim = {name: np.r_[SIM[name], extra[name]] for name in SIM}
    with pytest.warns(UserWarning, match=r"3 of 4003 rows of sim \(1 in 'x', 2 in 'y'\)") as seen:
        found = metrics(sim, derived=SQUARE)
    assert len(seen) == 1
    assert seen[0].filename == __file__
    assert found["columns"] == baseline["columns"]
    assert found["events"]["dropped"] == {"sim": 3, "data": 0}


def test_events_outside_the_ranges_are_counted():
    events = metrics(qmap=built_map(ranges=((-1, 1), (-2, 2))))["events"]
    outside = [np.sum((abs(t["x"]) > 1) | (abs(t["z"]) > 2)) for t in (SIM, DATA)]
    assert [events["out_of_range"], events["data_out_of_range"]] == outside
    assert events["sim"] == events["data"] == 4000


def test_without_controls_the_distances_are_the_plain_ones():
    qmap = pyqmap.fit(*samples(4000, seed=1), y="y")
    column = metrics(qmap=qmap)["columns"]["y"]
    corrected = qmap.map_events(SIM)["y"]
    assert column["ks_before"] == pytest.approx(stats.ks_2samp(SIM["y"], DATA["y"]).statistic)
    assert column["ks_after"] == pytest.approx(stats.ks_2samp(corrected, DATA["y"]).statistic)
    assert column["median_shift"] == pytest.approx(np.median(corrected - SIM["y"]), abs=0.01)


def test_training_sample_is_recognised():
    qmap = pyqmap.fit(SIM, DATA, y="y")
    fresh = samples(4000, seed=1)
    for found in metrics(qmap=qmap), metrics(DATA, SIM, qmap.inverse()):
        assert found["events"]["training_share"] == {"sim": 1, "data": 1}
        assert "training sample" in found["notes"][0]
    mixed = {"y": np.r_[fresh[0]["y"], SIM["y"]]}
    assert metrics(mixed, fresh[1], qmap)["notes"][0].startswith(("About 4", "About 5"))
    assert metrics(*fresh, qmap)["notes"] == []


def test_imported_map_has_no_ranges():
    def booster(table, alpha):
        rows = lightgbm.Dataset(table["x"][:, None], table["y"], params={"verbosity": -1})
        params = {"objective": "quantile", "alpha": alpha, "verbosity": -1, "num_threads": 1}
        return lightgbm.train(params | {"num_leaves": 7, "learning_rate": 0.3}, rows, 20)

    alphas = [0.05, 0.5, 0.95]
    sides = [[booster(table, alpha) for alpha in alphas] for table in samples(8000, seed=1)]
    found = metrics(qmap=pyqmap.QuantileMap.from_lightgbm(*sides, alphas, x="x", y="y"))
    assert found["events"]["out_of_range"] is None
    assert found["events"]["training_share"] == {"sim": None, "data": None}
    assert found["verdict"] == "pass"


def discrete(kind, side, seed):
    rng = np.random.default_rng([side, seed])
    values, special = rng.gamma(4, 1 + 0.3 * side, 30_000), rng.random(30_000) < 0.2 + 0.2 * side
    values = {
        "zero": np.where(special, 0, values),
        "sentinel": np.where(special, -999.9, values),
        "high": np.where(special, 99.9, values),
        "counts": np.rint(values).astype(np.int16),
        "tenths": np.rint(values) * 0.1,
        "counts with a sentinel": np.where(special, -99, np.rint(values)),
    }[kind]
    return {"y": values.astype(np.float32) if side and values.dtype.kind == "f" else values}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("zero", {"atom": 0}),
        ("sentinel", {"atom": -999.9}),
        ("high", {"atom": 99.9}),
        ("counts", {"step": 1}),
        ("tenths", {"step": 0.1}),
        ("counts with a sentinel", {"atom": -99, "step": 1}),
    ],
)
def test_atoms_and_steps_close_and_their_cdfs_are_flat(kind, settings):
    target = pyqmap.Target("y", **settings)
    qmap = pyqmap.fit(discrete(kind, 0, 0), discrete(kind, 1, 0), y=target)
    report = pyqmap.closure(qmap, discrete(kind, 0, 1), discrete(kind, 1, 1), key=np.arange(30_000))
    assert report.metrics["verdict"] == "pass"
    assert max(report.metrics["columns"]["y"]["flatness"].values()) < 0.02


def test_repeated_rows_are_named_as_a_cause():
    found = metrics(data={name: np.repeat(values[:100], 40) for name, values in DATA.items()})
    assert any("Neighbouring rows are alike" in note for note in found["notes"])


def test_key_gives_the_draws_of_map_events():
    sim, data = (jagged(discrete("counts", side, 0), np.tile([1, 2], 10_000)) for side in (0, 1))
    qmap, key = pyqmap.fit(sim, data, y="y"), np.arange(20_000)
    corrected = ak.flatten(qmap.map_events(sim, key=key)["y"]).to_numpy()
    gap = stats.ks_2samp(corrected, ak.flatten(data["y"]).to_numpy(), method="asymp").statistic
    assert metrics(sim, data, qmap, key=key)["columns"]["y"]["ks_after"] == pytest.approx(gap)


def test_integer_target_survives_a_dropped_row():
    sim, data = (table | {"y": np.rint(table["y"]).astype(int)} for table in (SIM, DATA))
    with pytest.warns(UserWarning, match="1 in 'x'"):
        found = metrics(sim | {"x": np.r_[np.nan, SIM["x"][1:]]}, data, built_map(step=1))
    assert found["events"]["sim"] == 3999


def test_constant_columns_close():
    table = {"x": np.zeros(50), "z": np.ones(50), "y": np.full(50, 3.0)}
    found = metrics(table, table, built_map(slope=1, shift=0, width=1))
    assert found["verdict"] == "pass"
    assert found["classifier"]["auc_after"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"qmap": "photons.qmap"}, TypeError, "qmap is 'photons.qmap'"),
        ({"data": {"x": [1], "z": [1], "Y": [1]}}, ValueError, "data has no column 'y'.*'Y'"),
        ({"sim": np.zeros((20, 3))}, TypeError, "sim is a plain array"),
        ({"sim": {name: [] for name in SIM}}, ValueError, "sim has 0 finite rows"),
        ({"sim_weight": -np.ones(4000)}, ValueError, "weights of sim add up to -4000"),
        ({"data_weight": np.ones(5)}, ValueError, "data_weight has 5 rows"),
        ({"data": DATA | {"z": DATA["z"] + 100}}, ValueError, "'z' runs from .* do not overlap"),
        ({"cuts": [len]}, TypeError, "cuts is .* use a dict"),
        ({"cuts": {"a": lambda t: t["y"]}}, TypeError, r"cuts\['a'\] gave .* a cut gives booleans"),
        ({"replicas": built_map()}, TypeError, "the list that pyqmap.bootstrap gives"),
        ({"replicas": [built_map()]}, ValueError, "a spread needs 2"),
        (
            {"replicas": [built_map(), built_map().inverse()]},
            ValueError,
            r"replicas\[1\] is an inv",
        ),
        ({"derived": [len]}, TypeError, "use a dict"),
        ({"derived": {"a": "x + y"}}, TypeError, "a function of the table"),
        ({"derived": {"y": len}}, ValueError, "'y', an input of the map"),
        ({"derived": {"a": lambda t: t["nope"]}}, ValueError, "sim has no column 'nope'"),
        ({"derived": {"a": lambda t: t[["x", "y"]]}}, TypeError, "one column at a time"),
        ({"derived": {"a": lambda t: t}}, ValueError, "return a row for each event"),
        ({"derived": {"a": lambda t: 3.0}}, ValueError, r"derived\['a'\] gave 3.0"),
        ({"derived": {"a": lambda t: t["y"][:5]}}, ValueError, "gave 5 rows for the 4000"),
        ({"derived": {"a": lambda t: t["y"] * np.nan}}, ValueError, "0 finite values in sim"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        metrics(**arguments)
