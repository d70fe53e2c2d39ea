"""Inputs behind a URL, from servers that these tests start on loopback."""

import gzip
import os
import shutil
from pathlib import Path

import awkward as ak
import fsspec
import numpy as np
import pandas as pd
import pytest
import uproot
from cli_support import Shell, contents, read, small_map, write
from file_fixtures import after_call
from servers import DROP, http_server, public_folder, xrootd_redirector, xrootd_server

from pyqmap._demo.photons import photons
from pyqmap._files.locations import expand
from pyqmap._files.remote.xrootd import XrootdEndpoint
from pyqmap._jobs.applying.correction import _OpenFile
from pyqmap._jobs.fitting.sides import JobSide

NAMES = ["a.root", "rntuple.root", "a.parquet", "a.csv"]


@pytest.fixture(scope="module")
def served():
    with public_folder() as top:
        folder, rng = top / "store", np.random.default_rng(0)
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


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that would have been waited before each further attempt."""
    monkeypatch.setattr("pyqmap._files.remote.requests.sleep", (waited := []).append)
    return waited


@pytest.fixture
def http(served):
    with http_server(served) as server:
        yield server


@pytest.fixture
def site():
    """A server of an empty folder of its own."""
    with public_folder() as folder, http_server(folder) as server:
        yield server


@pytest.fixture
def xrootd(served):
    with xrootd_server(served.parent) as server:
        yield server


@pytest.fixture
def redirector():
    """With two data servers, of empty folders."""
    with (
        public_folder() as one,
        public_folder() as other,
        xrootd_server(one) as first,
        xrootd_server(other) as second,
        xrootd_redirector(first, second) as server,
    ):
        server.stores = one / "store", other / "store"
        yield server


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


def failure(shell, url, output="out.parquet"):
    before = contents()
    result = shell(f"apply m.qmap '{url}' -o {output}")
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
    stream = _OpenFile.stream

    def stopping(file):  # once the file is open, and before its rows are read
        xrootd.kill()
        xrootd.wait()
        return stream(file)

    monkeypatch.setattr(_OpenFile, "stream", stopping)
    monkeypatch.setattr("pyqmap._files.remote.requests._SECONDS", 2)
    assert "a.root failed" in failure(shell, f"{xrootd.url}/a.root")


# Globs


def found(url):
    return [location.address for location in expand([url])]


def write_eras(folder, *names):
    for seed, name in enumerate(names):
        write(folder / name, photons("sim", 100, seed))


@pytest.mark.parametrize("answer", [DROP, 403, 404, 500, (302, {"Location": "/empty/"})])
@pytest.mark.parametrize("pattern", ["mc/*/*.root", "mc/**/*.root", "mc/*/a.root"])
def test_a_failed_listing_is_an_error(shell, site, answer, pattern):
    write_eras(site.folder, "mc/A/a.root", "mc/B/a.root")
    (site.folder / "empty").mkdir()
    assert len(found(f"{site.url}/{pattern}")) == 2
    site.answer = lambda path: answer if path.startswith("/mc/B") else None
    assert f"listing {site.url}/mc/B/ failed" in failure(shell, f"{site.url}/{pattern}", "out/")


def test_a_glob_lists_only_the_folders_that_can_match(site):
    write_eras(site.folder, "A/v1/a b.root", "A/v2/a.root", "B/v2/a.root", "A/v1/.hidden.root")
    (site.folder / "README").touch()
    site.answer = lambda path: 500 if "v2" in path else None
    for pattern in "*/v1/*.root", "*/v1/a b*", "*/v1/a%20b*":
        assert found(f"{site.url}/{pattern}") == [f"{site.url}/A/v1/a%20b.root"]
    with pytest.raises(ValueError, match=r"/C/\*.root matches no file"):
        found(f"{site.url}/C/*.root?token=1")


def test_a_page_may_link_to_folders_without_a_slash_and_to_other_places(site):
    write_eras(site.folder, "A.v1/a.root")
    (site.folder / "README").write_text("Not a folder")
    links = "?sort=name", "../", "/A.v1", "/README", "https://example.invalid/help/"
    page = "".join(f'<a href="{link}">' for link in links).encode()
    site.answer = {"/": (200, {}, page), "/README/": 500}.get
    assert found(f"{site.url}/**/*.root") == [f"{site.url}/A.v1/a.root"]


def test_a_glob_through_a_redirector_sees_every_server(shell, redirector):
    write_eras(redirector.stores[0], "A/1.root", "B/2.root", "B/both.root")
    write_eras(redirector.stores[1], "B/3.root.1", "C/4.root", "B/both.root")
    url = f"{redirector.url}/*/*.root*?authz=a%2Fb"
    assert "5 of 5 files written" in shell.ok(f"apply m.qmap '{url}' -o out")
    assert all(path.endswith("?authz=a%2Fb") for path in redirector.asked)
    assert "matches no file" in shell.refused(f"apply m.qmap '{redirector.url}/D/*.root' -o new")
    (redirector.stores[1] / "B").chmod(0)
    assert f"listing {redirector.url}/B/ failed" in failure(shell, url, "new/")
    (redirector.stores[1] / "B").chmod(0o755)


def test_another_protocol_of_fsspec(shell, served):
    memory = fsspec.filesystem("memory")
    memory.pipe("/mc/A/a.root", (served / "a.root").read_bytes())
    try:
        assert applied(shell, "memory://mc/*/*.root") == applied(shell, served / "a.root")
    finally:
        memory.rm("/mc", recursive=True)
    assert "unknown protocol" in shell.refused("apply m.qmap nosuch://mc/a.root -o o.root")


# Queries and passwords


@pytest.mark.parametrize(
    "query", ["sig=a%2Fb%3Ac%7e%2b+=&&x", "authz=zteos64:MDAwMDAy", "a=*&b=[1]?/../c.root:d"]
)
@pytest.mark.parametrize("name", ["a.root", "a*.root", "a*.root:Events", "*.csv"])
def test_each_request_has_the_query_as_typed_and_the_password(shell, http, name, query):
    applied(shell, f"{http.url.replace('//', '//me:p%40ss@')}/{name}?{query}")
    assert {path.partition("?")[2] for path in http.asked} == {query}
    assert http.logins == {"Basic bWU6cEBzcw=="}


def test_a_redirection_keeps_its_query(shell, http):
    there = "/a.root?sig=a%2Fb%3Ac"
    http.answer = lambda path: (302, {"Location": there}) if path == "/b.root" else None
    applied(shell, f"{http.url}/b.root")
    assert set(http.asked) == {"/b.root", there}


@pytest.mark.parametrize("end", ["a.root.1:Events?token=1", "a.root.1?token=1:Events"])
def test_a_tree_beside_a_query(end):
    [location] = expand([f"root://host//{end}"])
    assert (location.address, location.tree) == ("root://host//a.root.1?token=1", "Events")


@pytest.mark.parametrize("answer", [DROP, 403, 404, 503, (302, {"Location": "?token=secret"})])
@pytest.mark.parametrize("name", ["a.root", "a*.root", "a.root:Other"])
def test_no_error_shows_a_secret(shell, http, name, answer):
    http.answer = lambda path: answer
    url = f"{http.url.replace('//', '//me:secret@')}/{name}?token=a:secret"
    result = shell(f"apply m.qmap '{url}' -o out.parquet")
    assert result.status
    assert "secret" not in result.out + result.err


def test_a_password_with_a_slash_is_refused_and_not_shown(shell):
    error = shell.refused("apply m.qmap http://me:secret/secret@127.0.0.1/a.root -o out.parquet")
    assert "%2F" in error
    assert "secret" not in error


# Further attempts


@pytest.mark.parametrize("answer", [DROP, 429, 503])
@pytest.mark.parametrize("name", ["a*.root", "a.parquet", "a.csv"])
def test_any_request_may_fail_twice(shell, served, http, monkeypatch, name, answer):
    monkeypatch.setattr("pyqmap._files.remote_file._AT_ONCE", 1)
    http.answer = lambda path: answer if len(http.asked) % 3 else None
    assert applied(shell, f"{http.url}/{name}") == applied(shell, served / name)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [(503, [0.5, 1, 2]), ((429, {"Retry-After": 7}), [7, 7, 7]), (403, [])],
)
def test_attempts_are_few_and_ever_further_apart(shell, http, pauses, answer, expected):
    http.answer = lambda path: answer
    assert "answered with the status" in failure(shell, f"{http.url}/a.root")
    assert (pauses, len(http.asked)) == (expected, len(expected) + 1)


def test_an_xrootd_read_that_fails_is_repeated(shell, served, xrootd, monkeypatch, pauses):
    from XRootD.client import File
    from XRootD.client.responses import XRootDStatus

    dropped = XRootDStatus({"ok": False, "code": 107, "errno": 0, "message": "disconnected"})
    answers, real = [(dropped, None)] * 2, File.read
    monkeypatch.setattr(File, "read", lambda *own: answers.pop() if answers else real(*own))
    assert applied(shell, f"{xrootd.url}/a.root") == applied(shell, served / "a.root")
    assert pauses == [0.5, 1]


# The number of requests


def write_in_small_parts(path, table):
    """In 100 baskets, clusters or row groups."""
    parts = [{name: values[at::100] for name, values in table.items()} for at in range(100)]
    if path.suffix == ".parquet":
        pd.DataFrame(table).to_parquet(path, row_group_size=len(table["pt"]) // 100)
        return
    with uproot.recreate(path) as file:
        if "rntuple" in path.name:
            output = file.mkrntuple("Events", ak.Array(parts[0]).layout.form)
        else:
            output = file.mktree("Events", {name: own.dtype for name, own in table.items()})
        for part in parts:
            output.extend(part)


@pytest.mark.parametrize("name", ["a.root", "rntuple.root", "a.parquet"])
def test_neighbouring_parts_are_fetched_together(shell, site, monkeypatch, name):
    write_in_small_parts(site.folder / name, photons("sim", 30_000))
    monkeypatch.setattr("pyqmap._files.source._BATCH_ROWS", 10_000)
    assert applied(shell, f"{site.url}/{name}") == applied(shell, site.folder / name)
    # uproot reads an RNTuple's list of pages by itself, and its own files have one in each cluster.
    assert len(site.asked) < (115 if "rntuple" in name else 15)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize(("piece", "most"), [(1 << 23, 5), (1 << 20, 20)])
def test_csv_is_fetched_in_large_pieces(shell, served, site, monkeypatch, name, piece, most):
    content = (served / "a.csv").read_bytes()
    (site.folder / name).write_bytes(gzip.compress(content, 1) if ".gz" in name else content)
    monkeypatch.setattr("pyqmap._files.remote_file._PIECE", piece)
    assert applied(shell, f"{site.url}/{name}") == applied(shell, served / "a.csv")
    assert len(site.asked) <= most


def test_a_server_need_not_state_its_ranges(shell, served, http):
    http.states_ranges = False
    assert applied(shell, f"{http.url}/a.root") == applied(shell, served / "a.root")


# Files that change


def rewrite_the_middle(path):
    with path.open("rb+") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"7" * 4)


@pytest.mark.parametrize("has_tags", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_is_replaced_before_any_request(shell, site, name, has_tags):
    for seed, folder in enumerate(["old", "new"]):
        write(site.folder / folder / name, photons("sim", 10_000, seed))

    def answer(path):
        shutil.copy(site.folder / ("old" if len(site.asked) < turn else "new") / name, served)

    served, turn, site.has_tags = site.folder / name, 2, has_tags
    site.answer = lambda path: answer(path) if len(site.asked) in (1, turn) else None
    while True:
        site.asked.clear()
        result = shell(f"apply m.qmap {site.url}/{name} -o out.parquet --key event")
        if len(site.asked) < turn:
            break
        assert f"{site.url}/{name} changed while it was in use" in result.err
        assert not os.path.exists("out.parquet")
        turn += 1
    assert turn > 5
    assert result.status == 0


def test_one_reply_from_another_version_is_enough(shell, served, site):
    content = Path(shutil.copy(served / "a.csv", site.folder)).read_bytes()
    other = 206, {"ETag": '"other"'}, content
    site.answer = lambda path: other if len(site.asked) == 3 else None
    assert "a.csv changed" in shell.refused(f"apply m.qmap {site.url}/a.csv -o out.parquet")


def test_a_file_that_is_rewritten_between_passes(shell, served, site, monkeypatch):
    path = Path(shutil.copy(served / "a.parquet", site.folder))
    monkeypatch.setattr("pyqmap._jobs.fitting.sides._KEPT_CELLS", 0)
    after_call(monkeypatch, JobSide, "scan", lambda: rewrite_the_middle(path))
    error = shell.refused(f"fit {site.url}/a.parquet {served}/a.root -y width -o new.qmap")
    assert f"{site.url}/a.parquet changed" in error


@pytest.mark.parametrize("in_place", [True, False])
def test_an_xrootd_file_that_changes(shell, served, redirector, monkeypatch, in_place):
    path = redirector.stores[0] / "a.root"
    write(path, photons("sim", 10_000))

    def change():
        if in_place:
            rewrite_the_middle(path)
            os.utime(path, (0, 0))
        else:
            os.replace(shutil.copy(served / "a.root", path.with_name("new")), path)

    after_call(monkeypatch, _OpenFile, "__init__", change)
    assert "a.root changed" in shell.refused(f"apply m.qmap {redirector.url}/a.root -o o.root")


def test_copies_on_two_servers_may_have_different_dates(shell, served, redirector, monkeypatch):
    for date, store in enumerate(redirector.stores):
        store.mkdir()
        os.utime(shutil.copy(served / "a.root", store), (date, date))
    open_file = XrootdEndpoint._open

    def on_the_other_server(endpoint):
        redirector.data_servers.reverse()
        return open_file(endpoint)

    monkeypatch.setattr(XrootdEndpoint, "_open", on_the_other_server)
    assert applied(shell, f"{redirector.url}/a.root") == applied(shell, served / "a.root")


def test_the_workers_of_a_cluster_notice_a_change_between_passes(shell, cluster, monkeypatch):
    for name in "sim.root", "data.root":
        write(name, photons("sim", 1000))
    after_call(monkeypatch, JobSide, "scan", lambda: write("sim.root", photons("sim", 1000, 1)))
    options = f"-y width -o new.qmap --scheduler {cluster.scheduler_address}"
    result = shell(f"fit sim.root data.root {options}")
    assert (result.status, os.path.exists("new.qmap")) == (2, False)
    assert "sim.root changed" in result.err
