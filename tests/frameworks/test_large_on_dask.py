"""Large samples on a cluster: the partitions stay there, and the map is that of a local fit."""

import json
import pickle
import signal
import threading
import time
from pathlib import Path

import awkward as ak
import dask.array as da
import dask.dataframe as dd
import dask_awkward as dak
import numpy as np
import pandas as pd
import pytest
from cli_support import Shell, write
from fit_samples import errors, pair, rms

import pyqmap
from pyqmap._shards import Shards

pytestmark = pytest.mark.usefixtures("small_limits")

SAMPLES = pair(60_000)
OPTIONS = {"x": ["a", "b"], "y": "y", "threads": 1}


def lazy(kind, table):
    if kind == "frame":
        return dd.from_pandas(pd.DataFrame(table), npartitions=10)
    if kind == "array":
        return {name: da.from_array(values, 6000) for name, values in table.items()}
    return dak.from_awkward(ak.zip({n: ak.unflatten(v, 2) for n, v in table.items()}), 10)


@pytest.fixture(scope="module")
def local():
    """The map of the same rows in the same partitions, without Dask."""

    def in_parts(table):
        pieces = ({n: table[n][i : i + 6000] for n in "aby"} for i in range(0, 60_000, 6000))
        return Shards([[(piece, None)] for piece in pieces], iter)

    return lambda: pyqmap.fit(*map(in_parts, SAMPLES), **OPTIONS)


@pytest.mark.parametrize("kind", ["frame", "array", "jagged"])
def test_collections_give_the_local_map_and_are_not_gathered(client, local, kind, monkeypatch):
    expected = local()
    monkeypatch.setattr("pyqmap._training.rows.tables._in_memory", None)
    found = pyqmap.fit(*(lazy(kind, table) for table in SAMPLES), **OPTIONS)
    assert pickle.dumps(found) == pickle.dumps(expected)
    assert rms(errors(found)) < 0.025


def test_columns_that_are_partitioned_otherwise_are_computed():
    sim, data = (lazy("frame", table) for table in SAMPLES)
    weights = sim.repartition(divisions=[*range(0, 100, 10), 59_999])["b"]
    qmap = pyqmap.fit(sim, data, sim_weight=weights, **OPTIONS)
    assert pickle.dumps(qmap) == pickle.dumps(
        pyqmap.fit(SAMPLES[0], data, sim_weight="b", **OPTIONS)
    )
    for weight in weights, SAMPLES[0]["b"]:
        assert pyqmap.closure(qmap, sim, data, sim_weight=weight).metrics["events"]["sim"] == 60_000


def test_collections_without_a_cluster(local):
    found = pyqmap.fit(*(lazy("frame", table) for table in SAMPLES), **OPTIONS)
    assert pickle.dumps(found) == pickle.dumps(local())


@pytest.mark.parametrize("kind", ["frame", "array", "jagged"])
def test_closure_takes_a_random_part_and_says_so(local, kind):
    sim, data = (lazy(kind, table) for table in SAMPLES)
    cuts = {"high": lambda t: t["y"] + 0 * t["z"] > 10}
    found = pyqmap.closure(local(), sim, data, sim_weight=1 + sim["b"], cuts=cuts).metrics
    assert found["events"]["sim"] == pytest.approx(5000, rel=0.2)
    assert found["verdict"] == "pass"
    assert any("a random 8.33% of it" in note for note in found["notes"])


def test_the_shell_gives_one_map_here_there_and_when_a_worker_dies(
    kill_a_worker, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for side, table in zip(("sim", "data"), SAMPLES, strict=True):
        for part in range(3):
            write(f"{side}/{part}.parquet", {n: v[part::3] for n, v in table.items()})
    shell, command = Shell(capsys), "fit 'sim/*' 'data/*' -x a b -y y --hold-out 0.3 --cut 'c=y>9'"
    printed = shell.ok(f"{command} -o here.qmap")
    assert "42,000 simulated" in printed
    assert "a random 27.8% of it was checked" in printed

    client = kill_a_worker(after=25)
    there = shell(f"{command} -o there.qmap --scheduler {client.scheduler.address}")
    assert there.status == 0
    assert there.out.replace("there.", "here.") == printed
    assert Path("there.qmap").read_bytes() == Path("here.qmap").read_bytes()
    assert json.loads(shell.ok("info there.qmap --json"))["provenance"]["rows"]["data"] == 42_000


def test_sums_that_are_slow_to_arrive(client):
    class Slow:
        def __reduce__(self):
            time.sleep(1)
            return int, (7,)

    parts = Shards([[]], iter, client)
    assert parts.total(lambda *_: [Slow()], lambda _: None) == [7]


def test_ctrl_c_stops_the_workers_tasks(client):
    def endless(item):
        while True:
            time.sleep(0.05)
            yield {"y": np.zeros(1)}, None

    def interrupt():
        while not any(client.processing().values()):
            time.sleep(0.05)
        time.sleep(1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    parts, previous = (
        Shards(range(20), endless, client),
        signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        pyqmap.fit(parts, parts, y="y")
    signal.signal(signal.SIGINT, previous)
    freed = [client.submit(abs, -1, workers=[w], pure=False) for w in client.nthreads()]
    assert [future.result(timeout=120) for future in freed] == [1, 1]
