"""A cluster that cannot do the work ends the wait, with one error. One that is slow does not."""

import asyncio
import os
import subprocess
import sys
import threading

import dask
import dask.dataframe as dd
import pandas as pd
import pytest
from cli_support import small_map, write
from distributed import Client, LocalCluster

import pyqmap
from pyqmap._demo.photons import photons
from pyqmap._jobs.cluster import connected
from pyqmap._shards import Shards

OPTIONS = {"x": "pt", "y": "width"}
COMMANDS = [
    "fit in/0.parquet in/1.parquet -y width -o new.qmap",
    "apply m.qmap in/* --key event -o out",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_map().save("m.qmap")
    for seed in range(3):
        write(f"in/{seed}.parquet", photons("sim", 500, seed))


def own_cluster(n_workers):
    """Its workers are threads of this process."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options |= {"processes": False, "protocol": "tcp://", "scheduler_kwargs": http}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **options)


def assert_fails_in_one_line(command, cluster, words):
    """In a process of its own, where what Dask logs would show."""
    address = cluster.scheduler_address
    done = subprocess.run(
        [sys.executable, "-m", "pyqmap", *command.split(), "--scheduler", address],
        env=os.environ | {"DASK_PYQMAP__TIMEOUTS__LOST_WORKERS": "1s"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1, done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    assert words in done.stderr
    assert address in done.stderr
    return done


def at_first_task(cluster, action):
    """Let the one worker run a coroutine function in its loop, in place of its first task."""
    [worker] = cluster.workers.values()

    async def execute(*_, **__):
        worker.loop.add_callback(action, worker)
        await asyncio.Event().wait()

    worker.execute = execute


async def drop_out(worker):
    worker.batched_stream.abort()  # as if its process were killed


@pytest.mark.parametrize("command", COMMANDS)
def test_workers_that_keep_dying(command):
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), own_cluster(1) as cluster:
        at_first_task(cluster, drop_out)
        done = assert_fails_in_one_line(command, cluster, "died")
    if "apply" in command:
        assert "3 files are not done" in done.stderr
        assert "3 failed" in done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_workers_that_are_gone_for_good(command):
    with own_cluster(1) as cluster:
        at_first_task(cluster, drop_out)
        for _ in "while it runs", "before it starts":
            assert_fails_in_one_line(command, cluster, "has lost all its workers")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_scheduler_that_goes_away(command):
    with own_cluster(1) as cluster:
        at_first_task(cluster, lambda _: cluster.scheduler.close())
        assert_fails_in_one_line(command, cluster, "has gone away")


def test_the_library_raises_a_connection_error():
    table = pd.DataFrame(photons("sim", 500))
    with dask.config.set({"pyqmap.timeouts.lost-workers": 0}), own_cluster(1) as cluster:
        at_first_task(cluster, drop_out)
        there = {"scheduler": cluster.scheduler_address}
        with Client(cluster) as client:
            for call in (
                lambda: pyqmap.apply("m.qmap", "in/*", "out", key="event", **there),
                pyqmap.Job(sim="in/0.parquet", data="in/1.parquet", **OPTIONS, **there).run,
                lambda: pyqmap.fit(table, table, executor=client.get_executor(), **OPTIONS),
                lambda: pyqmap.closure(small_map(), dd.from_pandas(table, 2), table),
            ):
                with pytest.raises(ConnectionError, match="has lost all its workers"):
                    call()


@pytest.mark.parametrize("at_first", [0, 1], ids=["new", "scaled down"])
def test_a_cluster_without_workers_may_take_its_time(at_first):
    with dask.config.set({"pyqmap.timeouts.lost-workers": 0}), own_cluster(at_first) as cluster:
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        arguments = {"key": "event", "scheduler": cluster.scheduler_address}
        with (
            dask.config.set({"pyqmap.timeouts.first-worker": "0.5s"}),
            pytest.raises(ConnectionError, match=r"got no worker in 0.5 s.*timeouts.first-worker"),
        ):
            pyqmap.apply("m.qmap", "in/*", "out", **arguments)
        threading.Timer(2.5, cluster.scale, [1]).start()
        assert len(pyqmap.apply("m.qmap", "in/*", "out", **arguments)) == 3


def test_workers_that_are_closed_between_two_passes_of_a_job_are_lost():
    with (
        dask.config.set({"pyqmap.timeouts": {"lost-workers": 0, "first-worker": 20}}),
        own_cluster(1) as cluster,
        connected(cluster.scheduler_address) as client,
    ):
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        with pytest.raises(ConnectionError, match="has lost all its workers"):
            Shards([[]], iter, client).total(lambda *_: [1], lambda _: None)


@pytest.mark.usefixtures("small_limits")
def test_fits_inside_a_task_of_a_lone_thread_end():
    def task(table):
        from distributed import get_client

        frame, client = dd.from_pandas(table, 2), get_client()
        pyqmap.closure(pyqmap.fit(frame, frame, **OPTIONS), frame, frame)
        pyqmap.fit_quantiles(frame, **OPTIONS)
        pyqmap.fit(table[:500], table[:500], executor=client.get_executor(), **OPTIONS)
        pyqmap.Job(
            sim="in/0.parquet", data="in/1.parquet", scheduler=client.scheduler.address, **OPTIONS
        ).run()
        return len(frame.compute())

    with own_cluster(1) as cluster, Client(cluster) as client:
        table = pd.DataFrame(photons("sim", 21_000))[["pt", "width"]]
        assert client.submit(task, table).result(timeout=120) == 21_000
