import json
import os
import sys

import numpy as np
import pytest
from cli_support import CHEAP, JAGGED_COLUMNS, jagged_photons, renamed, write

import pyqmap
from pyqmap._demo.photons import photons
from pyqmap._jobs.fitting import checking

BARE = "fit sim.parquet data.root -x pt rho -y width"
FIT = f"{BARE} -o new.qmap"


@pytest.fixture
def samples(shell):
    sim, data = photons("sim", 1000, seed=3), photons("data", 1200, seed=3)
    sim["weight"], data["sweight"] = sim["eta"] + 2, data["phi"] + 4
    write("sim.parquet", sim)
    write("data.root", data)
    return sim, data


@pytest.fixture(autouse=True)
def cheap_trees(monkeypatch):
    learner = pyqmap.Trees(**CHEAP)
    monkeypatch.setattr(pyqmap, "Trees", lambda: learner)


@pytest.fixture
def spy(monkeypatch):
    """The arguments of the calls of `fit` and `closure`."""
    calls = {}

    def watch(module, name):
        function = getattr(module, name)

        def watched(*args, **kwargs):
            calls[name] = args or (kwargs["sim"], kwargs["data"])
            return function(*args, **kwargs)

        monkeypatch.setattr(module, name, watched)

    watch(pyqmap, "fit")
    watch(checking, "compare")
    return calls


def assert_same_map(path, expected, events):
    found = pyqmap.load(path)
    assert (found.inputs, found.targets) == (expected.inputs, expected.targets)
    np.testing.assert_equal(found.map_events(events), expected.map_events(events))


def test_fit_gives_the_map_of_the_python_call(shell, samples, events):
    sim, _ = samples
    for part, suffix in enumerate(["parquet", "root"]):
        rows = slice(500 * part, 500 * (part + 1))
        write(f"sim/{part}.{suffix}", {name: values[rows] for name, values in sim.items()})
    out = shell.ok(
        "fit 'sim/*' data.root:Events -x pt -x rho -y width isolation -o new.qmap --seed 4 "
        "--sim-weight weight --data-weight sweight --bounds width=-1.5: --atom isolation=none"
    )
    assert "1,000 simulated and 1,200 data rows" in out
    expected = pyqmap.fit(
        *samples,
        x=["pt", "rho"],
        y=[pyqmap.Target("width", bounds=(-1.5, None)), pyqmap.Target("isolation", atom=None)],
        sim_weight="weight",
        data_weight="sweight",
        learner=pyqmap.Trees(),
        seed=4,
    )
    assert_same_map("new.qmap", expected, events)


@pytest.mark.slow
def test_the_learner_can_be_a_network(shell, samples, events, monkeypatch):
    pytest.importorskip("torch")
    learner = pyqmap.SQR(steps=5, batch_size=64)
    monkeypatch.setattr(pyqmap, "SQR", lambda: learner)
    assert shell(f"{FIT} --learner sqr").status == 0
    expected = pyqmap.fit(*samples, x=["pt", "rho"], y="width", learner=learner)
    assert_same_map("new.qmap", expected, events)


def test_periods_and_relative_targets_can_be_set(shell):
    rng = np.random.default_rng(0)
    for name in ("sim.csv", "data.csv"):
        day, phi = rng.integers(1, 366, 300), rng.normal(0, 0.5, 300)
        write(name, {"day": day, "phi": phi, "t": day + rng.normal(size=300)})
    flags = "--period day=365 --period phi=2pi --period t=none --relative-to t=day"
    shell.ok(f"fit sim.csv data.csv -x day -y phi t -o n.qmap {flags}")
    qmap = pyqmap.load("n.qmap")
    assert [own.period for own in (*qmap.controls, *qmap.targets)] == [365, 2 * np.pi, None]
    assert [own.relative_to for own in qmap.targets] == [None, "day"]


def test_atoms_and_steps_can_be_set(shell):
    rng = np.random.default_rng(0)
    for name in ("sim.csv", "data.csv"):
        write(name, {"n": np.where(rng.random(500) < 0.3, -999, 2 * rng.poisson(9, 500))})
    shell.ok("fit sim.csv data.csv -y n -o n.qmap --atom n=-999 --step n=2 --bounds n=none")
    assert pyqmap.load("n.qmap").targets == (
        pyqmap.Target("n", bounds=None, atom=-999, step=2, period=None, relative_to=None),
    )


@pytest.mark.slow
def test_the_report_is_on_rows_that_the_fit_has_not_seen(shell, samples, spy):
    out = shell.ok(f"{FIT} --hold-out 0.3 --sim-weight weight")
    assert out.endswith("Report: new.html\n")
    assert "training sample" not in out
    assert os.path.getsize("new.html") > 10_000
    for whole, parts, held in zip(samples, spy["fit"], spy["compare"][1:], strict=True):
        [(fitted, _)] = parts.read(*parts.items)
        assert len(held["pt"]) == 0.3 * len(whole["pt"])
        assert sorted([*fitted["pt"], *held["pt"]]) == sorted(whole["pt"])


def test_jagged_files_are_fitted_and_checked(shell):
    sim, data = jagged_photons(600), jagged_photons(600, "data")
    write("sim.root", sim)
    write("rntuple.root", data)
    shell.ok("fit sim.root rntuple.root -x Photon_pt rho -y Photon_width -o new.qmap")
    expected = pyqmap.fit(
        sim, data, x=["Photon_pt", "rho"], y="Photon_width", learner=pyqmap.Trees()
    )
    found = pyqmap.load("new.qmap").map_events(sim)["Photon_width"]
    assert found.to_list() == expected.map_events(sim)["Photon_width"].to_list()

    out = shell.ok(f"closure m.qmap sim.root rntuple.root {JAGGED_COLUMNS} --key event --json")
    report = pyqmap.closure(pyqmap.load("m.qmap"), renamed(sim), renamed(data), key="event")
    assert json.loads(out) == report.metrics


def test_rows_that_are_dropped_give_a_one_line_warning(shell, samples):
    sim, _ = samples
    sim["pt"][:3] = np.nan
    write("sim.parquet", sim)
    result = shell(FIT)
    assert result.status == 0
    assert result.err.startswith("pyqmap: warning: dropped for a non-finite value: 3 of 1000")
    assert result.err.count("\n") == 1


def test_closure_prints_the_metrics_of_the_python_call(shell, qmap, samples):
    options = "--sim-weight weight --data-weight sweight --key event --json"
    out = shell.ok(f"closure m.qmap sim.parquet data.root {options}")
    report = pyqmap.closure(qmap, *samples, sim_weight="weight", data_weight="sweight", key="event")
    assert json.loads(out) == report.metrics
    assert not os.path.exists("report.html")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} -y widht", "sim.parquet has no column 'widht'; did you mean 'width'"),
        (f"{FIT} --data-weight weight", "data.root has no column 'weight'; did you mean 'sweight'"),
        (f"{FIT} -y pt", "name 'pt' more than once"),
        (f"{FIT} --bounds width=1", "use LOW:HIGH"),
        (f"{FIT} --bounds width=2:1", "low must be less than high"),
        (f"{FIT} --atom pt=0", "it needs one of 'width'"),
        (f"{FIT} --atom width=0 --atom width=1", "twice"),
        (f"{FIT} --step width=one", "use a number, or none"),
        (f"{FIT} --hold-out 20", "use a share between 0 and 1"),
        (f"{FIT} --hold-out 0.001", "holds out 1 of the 1,000 rows of sim.parquet"),
        (f"{FIT} --seed -1", "--seed is -1"),
        (f"{FIT} --learner forest", "invalid choice"),
        (f"{FIT} --sed 1", "unexpected argument '--sed'"),
        (f"{BARE} -o m.qmap", "m.qmap exists; use --force"),
        (f"{BARE} -o data.root --force", "data.root is an input"),
        (f"{FIT} --report m.qmap", "m.qmap exists"),
        (f"{FIT} --report new.qmap", "would both be new.qmap"),
        (f"{BARE} -o nowhere/new.qmap", "its folder does not exist"),
        ("fit a.root b.root data.root -y width -o new.qmap", "put each glob in quotes"),
        ("fit a.root b.root -y a b -o new.qmap --step a=1 b=1", "repeat the option"),
        ("fit sim.parquet data.root -o new.qmap", "required: -y"),
        ("fit empty.csv data.root -y width -o new.qmap", "empty.csv has no rows"),
        ("fit '*.root' data.root -y rho -o new.qmap", "disagree on a column's type"),
        ("closure m.qmap sim.parquet data.root -o m.qmap --force", "m.qmap is an input"),
        ("closure m.qmap sim.parquet data.root -o empty.csv", "use --force"),
        ("closure sim.parquet m.qmap data.root", "sim.parquet is not a pyqmap map"),
        ("closure gone.qmap sim.parquet data.root", "gone.qmap: No such file"),
    ],
)
def test_refusals(shell, samples, command, message):
    write("empty.csv", {"width": np.zeros(0)})
    write("lists.root", {"rho": jagged_photons(10)["Photon_pt"]})
    assert message in shell.refused(command)


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("uproot", FIT, "files"),
        ("pyarrow", "apply m.qmap sim.parquet -o out.csv", "files"),
        ("matplotlib", f"{FIT} --hold-out 0.2", "plot"),
        ("mplhep", "closure m.qmap sim.parquet data.root", "plot"),
        ("torch", f"{FIT} --learner sqr", "torch"),
        ("distributed", "apply m.qmap sim.parquet -o out/ --scheduler nowhere", "dask"),
    ],
)
def test_a_missing_extra_is_named_before_any_work(
    shell, samples, monkeypatch, module, command, extra
):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install 'pyqmap[{extra}]'" in shell.refused(command)
