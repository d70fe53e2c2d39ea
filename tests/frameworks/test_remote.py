"""Inputs behind a URL, from servers that these tests start on loopback."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from cli_support import Shell, contents, read, small_map, write

from pyqmap._cli.correction import _File
from pyqmap._cli.photons import photons

NAMES = ["a.root", "rntuple.root", "a.parquet", "a.csv"]


@pytest.fixture(scope="module")
def served():
    """A folder that any user may read, since XRootD does not run as root."""
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        folder.chmod(0o755)
        table = photons("sim", 20_000) | {f"unused{k}": rng.random(20_000) for k in range(20)}
        for own in NAMES:
            write(folder / own, table if own != "a.csv" else photons("sim", 20_000))
        small_map().save(folder / "m.qmap")
        yield folder


@pytest.fixture
def shell(served, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shutil.copy(served / "m.qmap", "m.qmap")
    return Shell(capsys)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server, path = self.server, self.server.folder / self.path[1:].partition("?")[0]
        if not path.is_file():
            return self.send_error(404)
        content = path.read_bytes()
        span = server.has_ranges and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.send_response(206 if span else 200)
        if span:
            self.send_header("Content-Range", f"bytes {span[1]}-{span[2]}/{len(content)}")
            content = content[int(span[1]) : int(span[2]) + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            content = content[: max(server.limit - server.sent, 0)]
            server.sent += len(content)
            self.wfile.write(content)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def http(served):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.has_ranges, server.limit, server.sent = served, True, 10**12, 0
        server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}", lambda *_: None
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
        yield server
        server.shutdown()


@pytest.fixture
def xrootd(served):
    if not shutil.which("xrootd"):
        pytest.skip("the XRootD server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as own:
        port, user = listener.getsockname()[1], "nobody" if os.getuid() == 0 else None
        os.chmod(own, 0o777)
        Path(own, "config").write_text(
            f"all.export {served} r/o\nall.adminpath {own}\nall.pidpath {own}\n"
        )
        # Handed a socket, as by systemd, the server listens on loopback alone.
        command = (
            f"LISTEN_FDS=1 LISTEN_PID=$$ exec xrootd -p {port} -c config -l log 3<&0 </dev/null"
        )
        options = {"cwd": own, "user": user, "stdin": listener, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["sh", "-c", command], **options) as server:
            listener.close()
            for _ in range(600):
                if any("initialization completed" in p.read_text() for p in Path(own).glob("log")):
                    break
                time.sleep(0.05)
            server.url = f"root://127.0.0.1:{port}/{served}"
            yield server
            server.kill()


def applied(shell, source):
    shell.ok(f"apply m.qmap '{source}' -o out.parquet --key event --force")
    return read("out.parquet")


@pytest.mark.parametrize("name", NAMES)
def test_http_gives_the_local_bits_and_fetches_only_the_needed_columns(shell, served, http, name):
    assert applied(shell, f"{http.url}/{name}?until=00:00Z&token=1") == applied(
        shell, served / name
    )
    assert name == "a.csv" or http.sent < 0.25 * (served / name).stat().st_size


def test_xrootd_gives_the_local_bits(shell, served, xrootd):
    for name in NAMES:
        assert applied(shell, f"{xrootd.url}/{name}") == applied(shell, served / name)
    assert "2 of 2 files written" in shell.ok(f"apply m.qmap '{xrootd.url}/*.root:Events' -o out")
    assert "2 done before" in shell.ok(f"apply m.qmap '{xrootd.url}/*.root:Events' -o out")
    assert "gone.root does not exist" in shell.refused(
        f"apply m.qmap {xrootd.url}/gone.root -o o.csv"
    )


def test_a_map_does_not_record_a_token(shell, http):
    url = http.url.replace("//", "//me:secret@") + "/a.parquet?token=secret"
    shell.ok(f"fit '{url}' '{url}' -y width -o new.qmap")
    assert f"{http.url}/a.parquet" in shell.ok("info new.qmap")
    assert b"secret" not in Path("new.qmap").read_bytes()


def failure(shell, url):
    before = contents()
    result = shell(f"apply m.qmap {url} -o out.parquet")
    assert (result.status, result.err.count("\n"), contents()) == (1, 1, before), result
    assert "damaged" not in result.err
    return result.err


@pytest.mark.parametrize("name", NAMES)
def test_a_failing_http_server_gives_one_line_and_no_output(shell, http, name):
    assert "does not exist" in shell.refused(f"apply m.qmap {http.url}/no{name} -o out.parquet")
    for limit in 1000, 150_000:
        http.sent, http.limit = 0, limit
        assert f"reading {http.url}/{name} failed" in failure(shell, f"{http.url}/{name}")
    http.has_ranges, http.limit = False, 10**12
    assert "does not serve byte ranges" in failure(shell, f"{http.url}/{name}")


def test_an_xrootd_server_that_stops_gives_one_line_and_no_output(shell, xrootd, monkeypatch):
    stream = _File.stream

    def stopping(file):  # once the file is open, and before its rows are read
        xrootd.kill()
        xrootd.wait()
        return stream(file)

    monkeypatch.setattr(_File, "stream", stopping)
    monkeypatch.setattr("pyqmap._cli.remote._SECONDS", 2)
    assert "a.root failed" in failure(shell, f"{xrootd.url}/a.root")
