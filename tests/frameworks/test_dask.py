"""Dask's collections and clusters give the bits of a local call."""

import pickle

import awkward as ak
import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from numpy.testing import assert_array_equal
from table_samples import CHAIN, OPTIONS, TARGETS, flat_events, jagged_events, quick_map
from worker_probes import Watcher, watched

import pyqmap
from pyqmap._storage import to_bytes

SIZE = 600
FLAT, JAGGED = flat_events(SIZE), jagged_events(SIZE)
LISTS = ak.to_arrow_table(JAGGED, extensionarray=False, list_to32=True).replace_schema_metadata()


def as_frame(frame, cuts):
    return dd.from_map(lambda rows: frame.iloc[slice(*rows)], cuts, meta=frame.iloc[:0])


def as_awkward(events, cuts):
    return dak.from_map(lambda rows: events[slice(*rows)], cuts)


def as_arrays(columns, cuts):
    chunks = (tuple(stop - start for start, stop in cuts),)
    return {name: da.from_array(values, chunks) for name, values in columns.items()}


KINDS = {
    "jagged": (JAGGED, as_awkward),
    "masked": (JAGGED.mask[JAGGED.rho > 10], as_awkward),
    "flat awkward": (ak.Array(FLAT), as_awkward),
    "frame": (pd.DataFrame(FLAT).rename(index=lambda row: -row % 7), as_frame),
    "frame of lists": (LISTS.to_pandas(types_mapper=pd.ArrowDtype), as_frame),
    "arrays": (FLAT, as_arrays),
}
MAIN_KINDS = ["jagged", "frame", "arrays"]


def lazy(kind, edges=(0, 200, SIZE)):
    table, partitioned = KINDS[kind]
    return partitioned(table, [(edges[i], edges[i + 1]) for i in range(len(edges) - 1)])


def assert_computes_to(collections, expected):
    (found,) = dask.compute(collections)
    assert list(found) == TARGETS
    for name in TARGETS:
        assert found[name].tolist() == expected[name].tolist()
        if isinstance(found[name], ak.Array):
            assert found[name].type == ak.Array(expected[name]).type
            assert found[name].type.content == collections[name].type.content
        else:
            assert found[name].dtype == expected[name].dtype == collections[name].dtype


def refuse_to_compute(*arguments, **options):
    raise AssertionError("a collection was computed")


@pytest.fixture
def qmap():
    return quick_map()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("map_events", {}),
        ("map_events", {"key": "event"}),
        ("cdf", {"side": "sim"}),
        ("quantiles", {"side": "data"}),
    ],
)
def test_results_are_lazy(qmap, kind, method, options):
    events = lazy(kind)
    with dask.config.set(scheduler=refuse_to_compute):
        found = getattr(qmap, method)(events, **options)
    assert all(map(dask.is_dask_collection, found.values()))
    assert_computes_to(found, getattr(qmap, method)(KINDS[kind][0], **options))


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_the_graph_holds_the_map_once_and_without_its_variations(qmap, kind):
    qmap = qmap.with_variations({"same": qmap})
    found = qmap.map_events(lazy(kind, range(0, SIZE + 1, 15)))["width"]
    optimized = found.optimize() if kind == "frame" else dask.optimize(found)[0]
    tasks = dict(optimized.__dask_graph__()).values()
    content = to_bytes(qmap._model)
    assert sum(cloudpickle.dumps(task).count(content) for task in tasks) == 1


def test_results_join_their_frame(qmap):
    frame = dd.from_pandas(pd.DataFrame(FLAT), npartitions=5)
    selected = frame[frame.pt > 40]
    found = selected.assign(**qmap.map_events(selected, key=selected.event % 1000))
    expected = selected.compute()
    expected = expected.assign(**qmap.map_events(expected, key=expected.event % 1000))
    pd.testing.assert_frame_equal(found.compute(), expected, check_exact=True)


def test_arrays_with_different_chunks(qmap):
    columns = {name: da.from_array(FLAT[name], 100 + 17 * i) for i, name in enumerate(FLAT)}
    assert_computes_to(qmap.map_events(columns, key="event"), qmap.map_events(FLAT, key="event"))


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_two_maps_and_two_keys_in_one_graph(qmap, kind):
    calls = [(qmap, "event"), (qmap, ["event", "event"]), (qmap.inverse(), "event")]
    found = dask.compute(*(m.map_events(lazy(kind), key=key)["iso"] for m, key in calls))
    for (m, key), values in zip(calls, found, strict=True):
        assert values.tolist() == m.map_events(KINDS[kind][0], key=key)["iso"].tolist()


def test_only_the_needed_branches_are_read(qmap, tmp_path):
    columns = dict(zip(JAGGED.fields, ak.unzip(JAGGED), strict=True))
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("Events", {name: values.type.content for name, values in columns.items()})
        file["Events"].extend(columns)
    found = qmap.map_events(uproot.dask({tmp_path / "events.root": "Events"}, steps_per_file=3))
    (read,) = dak.report_necessary_columns(found["width"]).values()
    assert read == set(qmap.inputs)
    assert_computes_to(found, qmap.map_events(JAGGED))


@pytest.mark.parametrize("read", [dd.read_parquet, dak.from_parquet])
def test_only_the_needed_parquet_columns_are_read(qmap, read, tmp_path):
    path = tmp_path / "events.parquet"
    pd.DataFrame(FLAT).to_parquet(path)
    unused = pq.read_metadata(path).row_group(0).column(list(FLAT).index("weight"))
    with path.open("r+b") as file:  # whoever reads this column fails
        file.seek(unused.dictionary_page_offset)
        file.write(b"\xff" * unused.total_compressed_size)
    with pytest.raises(OSError, match="deserialize"):
        read(str(path)).compute()
    found = qmap.map_events(read(str(path)), key="event")["iso"].compute()
    assert found.tolist() == qmap.map_events(FLAT, key="event")["iso"].tolist()

    events = read(str(path))
    pyqmap.fit(events, FLAT, y="width", sim_weight=events["rho"] + 1, **OPTIONS)
    pyqmap.closure(qmap, events, FLAT, cuts={"c": lambda table: table["event"] % 2 == 0})


def test_a_missing_jagged_column_raises_before_anything_is_computed(qmap):
    events = ak.without_field(lazy("jagged"), "rho")
    with (
        dask.config.set(scheduler=refuse_to_compute),
        pytest.raises(ValueError, match="no column 'rho'"),
    ):
        qmap.map_events(events)


def test_bad_columns_raise_before_anything_is_computed(qmap):
    frame = lazy("frame")
    columns = {name: frame[name] for name in qmap.inputs}
    cases = [
        (frame.rename(columns={"rho": "Rho"}), "did you mean 'Rho'"),
        (frame.astype({"rho": "string"}), "'rho' of events .* convert it to numbers"),
        (frame.astype({"rho": object}), "'rho' of events has dtype object"),
        (columns | {"rho": FLAT["rho"]}, "'rho' of events is a ndarray in memory"),
        (columns | {"rho": lazy("arrays")["rho"]}, "'rho' of events is a dask.array column"),
        (columns | {"rho": lazy("frame", [0, SIZE]).rho}, "has 1 partitions, but"),
    ]
    with dask.config.set(scheduler=refuse_to_compute):
        for events, message in cases:
            with pytest.raises((TypeError, ValueError), match=message):
                qmap.map_events(events)


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_errors_in_a_partition_name_their_column(qmap, kind):
    with pytest.raises(TypeError, match="key needs integers without nulls, but column 'rho'"):
        dask.compute(qmap.map_events(lazy(kind), key="rho"))


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_fit_computes_the_columns_that_it_needs(kind):
    tables = lazy(kind), KINDS[kind][0]
    maps = [pyqmap.fit(t, FLAT, y="width", sim_weight="weight", **OPTIONS) for t in tables]
    assert pickle.dumps(maps[0]) == pickle.dumps(maps[1])


@pytest.mark.parametrize("kind", MAIN_KINDS)
@pytest.mark.parametrize(
    "edges", [[0, SIZE], [0, 0, 1, 2, 333, 333, SIZE, SIZE], range(0, SIZE + 1, 50)], ids=len
)
def test_any_partitioning_on_a_cluster(client, qmap, kind, edges):
    found = qmap.map_events(lazy(kind, edges), key="event")
    assert_computes_to(found, qmap.map_events(KINDS[kind][0], key="event"))


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_a_worker_gets_the_map_once_and_takes_one_thread(client, qmap, kind):
    client.amm.stop()  # which would evict the map from a worker that is idle for a moment
    client.register_plugin(Watcher())
    try:
        dask.compute(qmap.map_events(lazy(kind, range(0, SIZE + 1, 15))))
        seen = client.run(watched).values()
    finally:
        client.unregister_worker_plugin(Watcher.name)
        client.amm.start()
    assert max(loads for loads, _ in seen) == 1
    assert [threads for _, calls in seen for threads in calls] == [1] * 40


@pytest.mark.parametrize("kind", ["jagged", "frame"])
def test_a_worker_killed_while_mapping(kill_a_worker, qmap, kind):
    kill_a_worker(after=8)
    found = qmap.map_events(lazy(kind, range(0, SIZE + 1, 20)), key="event")
    assert_computes_to(found, qmap.map_events(KINDS[kind][0], key="event"))


@pytest.mark.parametrize("learner", [OPTIONS["learner"], pyqmap.Trees(n_estimators=5)], ids=repr)
def test_fit_on_a_cluster(client, learner):
    arguments = {"sim": FLAT, "data": flat_events(SIZE, 5, 0.2), "y": CHAIN}
    arguments |= OPTIONS | {"learner": learner}
    found = pyqmap.fit(**arguments, executor=client.get_executor())
    assert pickle.dumps(found) == pickle.dumps(pyqmap.fit(**arguments))


def test_the_samples_are_sent_once(client):
    sample, executor = flat_events(20_000), client.get_executor()
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "200 kB"}),
        pytest.warns(UserWarning, match="Sending large graph") as warned,
    ):
        pyqmap.bootstrap(sample, sample, y="width", replicas=4, executor=executor, **OPTIONS)
    assert len(warned) == 1


def test_a_worker_killed_while_bootstrapping(kill_a_worker):
    arguments = {
        "sim": FLAT,
        "data": flat_events(SIZE, 5, 0.2),
        "y": CHAIN,
        "replicas": 3,
    } | OPTIONS
    client = kill_a_worker(after=2)
    found = pyqmap.bootstrap(**arguments, executor=client.get_executor())
    for there, here in zip(found, pyqmap.bootstrap(**arguments), strict=True):
        for name in TARGETS:
            assert_array_equal(there.map_events(FLAT)[name], here.map_events(FLAT)[name])
    assert not np.array_equal(*(qmap.map_events(FLAT)["width"] for qmap in found[:2]))


def test_a_map_and_its_variations_stay_lazy_together():
    qmap = quick_map()
    qmap = qmap.with_variations({"half": qmap.scaled(0.5)})
    cuts = [(0, 200), (200, SIZE)]
    for table in as_arrays(FLAT, cuts), as_frame(pd.DataFrame(FLAT), cuts):
        nominal, _, variations = qmap.map_with_uncertainties(table)
        for member, lazy in (qmap, nominal), (qmap.variations["half"], variations["half"]):
            for name, values in member.map_events(FLAT).items():
                assert_array_equal(lazy[name].compute(), values)
