"""A library that is too old is named when something fails, and is never refused beforehand."""

import subprocess
import sys
import tomllib
from importlib import import_module, metadata
from itertools import chain
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from cli_support import Shell, small_map, write

import pyqmap
from pyqmap._demo.photons import photons
from pyqmap._extras import EXTRAS, FLOORS, naming_old_versions

EVENTS = photons("sim", 300, seed=5)


@pytest.fixture(scope="module")
def qmap():
    return small_map()


@pytest.fixture
def pretend(monkeypatch):
    """Give a library another version, and perhaps break one of its functions."""

    def fail(*arguments, **keywords):
        raise AttributeError("no such thing\n\nin many lines")

    def pretend(library, version, broken=None):
        monkeypatch.setattr(import_module(library), "__version__", version)
        if broken:
            monkeypatch.setattr(broken, fail)

    return pretend


def lists(convert):
    return {name: convert([[value] for value in column[:5]]) for name, column in EVENTS.items()}


def failure(*libraries):
    with (
        pytest.raises((ImportError, KeyError)) as caught,
        naming_old_versions("this", *libraries),
    ):
        raise KeyError("that")
    return caught.value


def test_the_floors_are_those_that_pip_is_given():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    extras = settings["project"]["optional-dependencies"]
    declared = [
        line.split(">=") for extra in extras.keys() - {"all", "remote"} for line in extras[extra]
    ]
    assert {name.partition("[")[0]: floor for name, floor in declared} == FLOORS


def test_the_message_names_each_old_library_and_keeps_the_cause(pretend):
    pretend("awkward", "2.4.6")
    pretend("uproot", "5.3.7")
    error = failure("awkward", "pyarrow", "uproot")
    assert isinstance(error, ImportError)
    assert isinstance(error.__cause__, KeyError)
    assert str(error) == (
        "this failed with awkward 2.4.6 and uproot 5.3.7 (KeyError: 'that'); "
        f"pyqmap needs awkward {FLOORS['awkward']} or later and uproot {FLOORS['uproot']} or later;"
        f" run pip install --upgrade 'awkward>={FLOORS['awkward']}' 'uproot>={FLOORS['uproot']}'"
    )


@pytest.mark.parametrize(
    ("version", "is_old"),
    [("2.4.0+cu121", True), ("1.10.5", True), ("2.4.1", False), ("2.10.0a0+git1", False)],
)
def test_versions_compare_as_numbers(pretend, monkeypatch, version, is_old):
    monkeypatch.setitem(FLOORS, "awkward", "2.4.1")
    pretend("awkward", version)
    assert isinstance(failure("awkward"), ImportError) == is_old


def test_a_library_that_did_not_load_is_known_by_its_metadata(monkeypatch):
    monkeypatch.delitem(sys.modules, "uproot")
    monkeypatch.setitem(FLOORS, "uproot", "999")
    monkeypatch.setitem(FLOORS, "not-installed", "1")
    assert f"with uproot {metadata.version('uproot')} (" in str(failure("uproot", "not-installed"))


def test_old_libraries_that_work_are_used_and_mistakes_keep_their_errors(qmap, pretend):
    expected = qmap.map_events(lists(pa.array), key="event")
    pretend("awkward", "2.6.3")
    pretend("pyarrow", "14.0.2")
    assert qmap.map_events(lists(pa.array), key="event") == expected
    with pytest.raises(ValueError, match="equal counts"):
        qmap.map_events(lists(ak.Array) | {"pt": ak.Array([[1, 2]] * 5)})


@pytest.mark.parametrize("broken", ["from_arrow", "flatten", "to_arrow"])
def test_jagged_columns(qmap, pretend, broken):
    pretend("awkward", "2.4.6", f"awkward.{broken}")
    with pytest.raises(ImportError, match=r"awkward 2\.4\.6 \(AttributeError: no such thing\); "):
        qmap.map_events(lists(pa.array), key="event")


def test_an_array_of_awkward_1(qmap, pretend, monkeypatch):
    table = {name: ak.Array(column) for name, column in EVENTS.items()}
    pretend("awkward", "1.10.5")
    monkeypatch.setattr(ak.contents.NumpyArray, "is_option", property(lambda self: self.absent))
    with pytest.raises(ImportError, match=r"awkward 1\.10\.5"):
        qmap.map_events(table)


@pytest.mark.parametrize(
    ("library", "broken", "files", "start"),
    [
        ("pyarrow", "pyarrow.parquet.ParquetFile", "in.parquet -o o.csv", "reading in.parquet"),
        ("uproot", "uproot.open", "in.root -o o.csv", "reading in.root"),
        ("uproot", "uproot.recreate", "in.parquet -o o.root", "writing o.root"),
        ("uproot", None, "rntuple.root -o o.csv --column pt=absent", "RNTuple's field"),
    ],
)
def test_files(qmap, pretend, tmp_path, monkeypatch, capsys, library, broken, files, start):
    monkeypatch.chdir(tmp_path)
    qmap.save("m.qmap")
    write(files.split()[0], EVENTS)
    pretend(library, "1.0", broken)
    refusal = Shell(capsys).refused(f"apply m.qmap {files} --key event")
    assert f"{start} failed with {library} 1.0 (" in refusal
    assert refusal.endswith(f"run pip install --upgrade '{library}>={FLOORS[library]}'\n")


def test_plots(pretend):
    sim, data = ({"y": y} for y in np.random.default_rng(0).normal(size=(2, 300)))
    report = pyqmap.closure(pyqmap.fit(sim, data, y="y"), sim, data)
    pretend("mplhep", "0.3.28", "mplhep.histplot")
    with pytest.raises(ImportError, match=r"drawing the report failed with mplhep 0\.3\.28"):
        _ = report.figures


def test_sqr(pretend):
    pytest.importorskip("torch")
    pretend("torch", "2.3.1", "torch.optim.Adam")
    with pytest.raises(ImportError, match=r"training a network failed with torch 2\.3\.1"):
        pyqmap.fit(EVENTS, EVENTS, x="pt", y="width", learner=pyqmap.SQR(hidden=4, steps=2))


def test_the_command_line_starts_without_any_extra():
    absent = "".join(f"sys.modules[{name!r}] = None; " for name in chain(*EXTRAS.values()))
    script = f"import sys; {absent}from pyqmap._cli import main; main(['--version'])"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
