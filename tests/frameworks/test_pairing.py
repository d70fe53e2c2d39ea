"""A row's values stay together on Dask, or the call refuses. Shuffles order rows by chance."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from defined_case import defined_map, raw_events
from numpy.testing import assert_array_equal
from table_samples import OPTIONS, flat_events, quick_map

import pyqmap

SIZE = 1200
TABLE = pd.DataFrame(flat_events(SIZE) | {"row": np.random.default_rng(0).permutation(SIZE)})
DATA = pd.DataFrame(flat_events(SIZE, 5, 0.2))
FIT = OPTIONS | {"y": "width", "threads": 1}


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    """Threads shuffle on disk, and a cluster from worker to worker."""
    if request.param == "cluster":
        yield request.getfixturevalue("client")
    else:
        with dask.config.set(scheduler="threads", num_workers=2):
            yield None


def merged(table=TABLE, **options):
    """The table's rows, with every other column from each side of a merge."""
    names = list(table.columns.drop("row"))
    left, right = (dd.from_pandas(table[["row", *names[i::2]]], 4) for i in (0, 1))
    return left.merge(right, on="row", **options)


def restarting(table=TABLE):
    """The index of each partition starts at 0, as it does in files."""
    parts = [table[start : start + 300].reset_index(drop=True) for start in range(0, SIZE, 300)]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0])


def in_any_order(table):
    """Each computation gives the rows of each partition in a new order, though nothing says so."""
    return restarting(table).map_partitions(lambda part: part.sample(frac=1), meta=table[:0])


def assert_in_their_rows(found, qmap):
    assert len(found)
    for name, values in qmap.map_events(found, key="event").items():
        assert_array_equal(found[f"new_{name}"], values)


def with_results(frame, qmap, key="event"):
    results = qmap.map_events(frame, key=key)
    return frame.assign(**{f"new_{name}": values for name, values in results.items()})


@pytest.mark.parametrize("lazy", [restarting, merged])
def test_results_stay_in_their_rows(scheduler, lazy):
    assert_in_their_rows(with_results(lazy(), quick_map()).compute(), quick_map())


def test_assigning_results_adds_no_shuffle():
    found = with_results(restarting(), quick_map()).compute()
    assert_array_equal(found.row, TABLE.row)


@pytest.mark.parametrize("end", ["head", "tail"])
@pytest.mark.parametrize("sort", ["set_index", "sort_values"])
def test_the_ends_of_a_frame_that_is_sorted_with_ties(end, sort):
    frame = getattr(restarting(TABLE.assign(run=TABLE.row % 5)), sort)("run")
    assert_in_their_rows(getattr(with_results(frame, quick_map()), end)(50), quick_map())


def test_the_index_as_the_key():
    frame = merged().set_index("row")
    found = frame.assign(new=quick_map().map_events(frame, key=frame.index)["iso"]).compute()
    assert_array_equal(found.new, quick_map().map_events(found, key=found.index)["iso"])


def test_remembered_definitions_stay_in_their_rows():
    table = pd.DataFrame(raw_events(SIZE, False) | {"row": TABLE.row})
    for frame in restarting(table), merged(table):
        assert_in_their_rows(with_results(frame, defined_map()).compute(), defined_map())


def test_a_cut_on_a_result_maps_only_the_rows_of_earlier_cuts():
    frame = restarting(TABLE.assign(key=TABLE.row.astype("Int64").where(TABLE.pt > 30)))
    frame = frame[frame.pt > 30]
    found = frame[quick_map().map_events(frame, key="key")["iso"] > 1].compute()
    table = TABLE[TABLE.pt > 30]
    assert_array_equal(found.row, table.row[quick_map().map_events(table, key="row")["iso"] > 1])


def test_a_key_from_another_frame_needs_the_same_known_divisions():
    frame, other = dd.from_pandas(TABLE, 3), dd.from_pandas(TABLE[["event"]], 3)
    assert_in_their_rows(with_results(frame, quick_map(), other.event).compute(), quick_map())
    with pytest.raises(ValueError, match=r"key is not from the dataframe of .* known divisions"):
        quick_map().map_events(restarting(), key=restarting(TABLE[["event"]]).event)


def test_series_of_one_frame_with_other_rows_are_refused():
    frame = dd.from_pandas(TABLE, 3)
    key = frame.event.map_partitions(lambda part: part[::-1], meta=frame.event._meta)
    with pytest.raises(ValueError, match="key has another index than column 'pt'"):
        quick_map().map_events(frame, key=key)["iso"].compute()
    with pytest.raises(ValueError, match="sim_weight has another index than column 'pt'"):
        pyqmap.fit(frame, DATA, sim_weight=key, **FIT)


def test_a_fit_takes_the_weight_of_each_row(scheduler):
    frame = merged()
    found = pyqmap.bootstrap(frame, DATA, sim_weight=2 * frame.weight, replicas=1, **FIT)
    expected = pyqmap.bootstrap(TABLE, DATA, sim_weight=2 * TABLE.weight, replicas=1, **FIT)
    assert pickle.dumps(found) == pickle.dumps(expected)


@pytest.mark.usefixtures("small_limits")
def test_a_large_merged_sample_is_shuffled_once_and_gives_one_map(scheduler, tmp_path):
    def noted(part):
        with open(tmp_path / "reads", "a") as file:
            file.write("x")
        return part

    table = pd.DataFrame(flat_events(24_000) | {"row": np.arange(24_000)})
    frame = merged(table)
    frame = frame.map_partitions(noted, meta=frame._meta)
    maps = [pyqmap.fit(frame, table, x="pt", y="width", threads=1) for _ in range(2)]
    assert pickle.dumps(maps[0]) == pickle.dumps(maps[1])
    assert (tmp_path / "reads").read_text() == "x" * 2 * frame.npartitions


OTHER_WEIGHTS = {
    "in memory": lambda frame: TABLE.weight.to_numpy(),
    "a Dask array": lambda frame: da.from_array(TABLE.weight.to_numpy(), 300),
    "an array of the frame": lambda frame: frame.weight.to_dask_array(lengths=True),
    "another frame's": lambda frame: dd.from_pandas(TABLE, 4).weight,
}


@pytest.mark.parametrize("kind", OTHER_WEIGHTS)
def test_weights_from_elsewhere_need_rows_in_a_fixed_order(scheduler, kind):
    frame = merged()
    weight = OTHER_WEIGHTS[kind](frame)
    message = "'pt' of .* comes from a shuffle.* cannot be paired with those of .*weight.* persist"
    with pytest.raises(ValueError, match=message):
        pyqmap.fit(frame, DATA, sim_weight=weight, **FIT)
    with pytest.raises(ValueError, match=message):
        pyqmap.closure(quick_map(), frame, DATA, sim_weight=weight)
    with pytest.raises(ValueError, match=message):
        pyqmap.fit_quantiles(frame, x="pt", y="width", weight=weight)


@pytest.mark.parametrize(
    "options", [{}, {"shuffle_method": "tasks"}, {"broadcast": True}], ids=repr
)
def test_arrays_of_a_merged_frame_need_it_persisted(scheduler, options):
    frame = merged(**options)
    with pytest.raises(ValueError, match="comes from a shuffle"):
        quick_map().map_events({name: frame[name].values for name in quick_map().inputs})
    with pytest.raises(ValueError, match=r"shuffle.* array of quantiles cannot be paired"):
        quick_map().quantiles(frame, "sim")

    frame = frame.persist()
    table, arrays = frame.compute(), {name: frame[name].values for name in quick_map().inputs}
    for lazy in frame, arrays:
        found = quick_map().quantiles(lazy, "sim")["iso"].compute()
        assert_array_equal(found, quick_map().quantiles(table, "sim")["iso"])


def test_the_columns_of_one_array_stay_together(scheduler):
    names = ["pt", "rho", "width"]
    rows = merged()[names].astype(float).to_dask_array()
    arrays = {name: rows[:, place] for place, name in enumerate(names)}
    maps = [pyqmap.fit(own, DATA, **FIT) for own in (arrays, TABLE[names].astype(float))]
    assert pickle.dumps(maps[0]) == pickle.dumps(maps[1])


def test_an_index_without_repeats_fixes_the_order():
    frame, table = merged().set_index("row"), TABLE.sort_values("row")
    found = quick_map().quantiles(frame, "sim")["iso"].compute()
    assert_array_equal(found, quick_map().quantiles(table, "sim")["iso"])
    weight = table.weight.to_numpy()
    maps = [pyqmap.fit(own, DATA, sim_weight=weight, **FIT) for own in (frame, table)]
    assert pickle.dumps(maps[0]) == pickle.dumps(maps[1])
    with pytest.raises(ValueError, match="comes from a shuffle"):
        pyqmap.fit(
            merged().assign(i=lambda f: f.row % 9).set_index("i"), DATA, sim_weight=weight, **FIT
        )


def test_a_quantile_model(scheduler):
    frame, options = merged(), {"x": ["pt", "rho"], "y": "width", "learner": OPTIONS["learner"]}
    found, expected = (
        pyqmap.fit_quantiles(own, weight=own.weight + 1, alphas=[0.1, 0.9], **options).conformalize(
            own
        )
        for own in (frame, TABLE)
    )
    assert_array_equal(found.interval(restarting(), 0.8), expected.interval(TABLE, 0.8))
    with pytest.raises(ValueError, match=r"shuffle.* results in memory cannot be paired"):
        found.predict(frame)


@pytest.mark.parametrize("rows", [SIZE, SIZE // 2], ids=["whole", "thinned"])
@pytest.mark.parametrize("lazy", [merged, in_any_order])
def test_closure_gives_its_functions_whole_rows(scheduler, lazy, rows, monkeypatch):
    monkeypatch.setattr("pyqmap._validation.samples.thinning.CHECKED_ROWS", rows)
    by_row, seen = TABLE.set_index("row"), []

    def derived(table):
        seen.append(np.array([table["row"], table["pt"], table["weight"]]))
        return table["width"] * table["weight"]

    frame = lazy(TABLE)
    options = {"sim_weight": frame.pt // 25, "key": [frame.event, "hits"]}
    report = pyqmap.closure(quick_map(), frame, lazy(TABLE), derived={"d": derived}, **options)
    for row, *values in seen:
        assert len(set(row)) == len(row) == pytest.approx(rows, rel=0.1)
        assert_array_equal(values, by_row.loc[row, ["pt", "weight"]].T)
    if lazy is merged and rows == SIZE:
        with pytest.raises(ValueError, match=r"sim comes from a shuffle.* weights cannot be"):
            _ = report.weights
    else:  # The weight is 0 just where the function saw a low pt.
        assert_array_equal(report.weights["sim"] == 0, seen[-3][1] < 25)


def test_closure_reads_no_column_that_it_does_not_need():
    def unreadable(part):
        raise AssertionError("it was computed")

    frame = restarting()
    columns = {name: frame[name] for name in TABLE}
    columns["unused"] = frame.pt.map_partitions(unreadable, meta=frame.pt._meta)
    options = {"cuts": {"c": lambda table: table["weight"] * table["width"] > 3}, "key": "event"}
    found, expected = (
        pyqmap.closure(quick_map(), own, DATA, **options) for own in (columns, TABLE)
    )
    assert found.metrics == expected.metrics


def test_closure_refuses_a_column_that_is_first_read_after_the_correction():
    def fickle(table):
        is_corrected = not np.array_equal(table["width"], TABLE.width)
        return table["weight" if is_corrected else "width"]

    with pytest.raises(ValueError, match="'weight' of sim is read only now"):
        pyqmap.closure(quick_map(), restarting(), DATA, derived={"d": fickle}, key="event")
