import os
import socket

import pytest
from cli_support import Shell, read, small_map, write

from pyqmap._demo.photons import photons

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_map().save("m.qmap")
    return Shell(capsys)


def test_a_cluster_writes_what_one_process_does(cluster, shell):
    names = ["a.root", "b.parquet", "c.csv", "d.root"]
    for seed, name in enumerate(names):
        write(f"in/{name}", photons("sim", 200, seed))
    command = "apply m.qmap 'in/*' --key event -o"
    shell.ok(f"{command} here")
    spread = f"{command} there --scheduler {cluster.scheduler_address}"

    os.truncate("in/d.root", 400)
    first = shell(spread)
    assert first.status == 2
    assert "in/d.root is damaged" in first.err
    assert sorted(os.listdir("there")) == names[:3]
    assert cluster.scheduler.n_tasks >= 4

    write("in/d.root", photons("sim", 200, 3))
    assert "1 of 4 files written (200 rows), 3 done before" in shell.ok(spread)
    for name in names:
        assert read(f"there/{name}") == read(f"here/{name}")


def test_a_scheduler_that_does_not_answer_is_one_line(shell):
    import dask

    write("in.root", photons("sim", 10))
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        result = shell(f"apply m.qmap in.root -o out.root --scheduler {address}")
    assert result.status == 1
    assert result.err.count("\n") == 1
    assert address in result.err
    assert not os.path.exists("out.root")
