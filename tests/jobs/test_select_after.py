"""A cut on a target is refused before the map, and checked after it."""

import json

import numpy as np
import pandas as pd
import pytest
from cli_support import CHEAP

import pyqmap

FIT = "fit sim.parquet data.parquet -o new.qmap"
RELATIVE = f"{FIT} -y rel --column rel=iso/pt"


@pytest.fixture(autouse=True)
def tables(shell, monkeypatch):
    learner = pyqmap.Trees(**CHEAP)
    monkeypatch.setattr(pyqmap, "Trees", lambda: learner)
    found, rng, n = {}, np.random.default_rng(0), 4000
    for name, scale in ("sim", 1), ("data", 0.9):
        pt, iso = scale * rng.normal(42, 7, n), rng.exponential(2, n)
        found[name] = pd.DataFrame({"pt": pt, "iso": iso, "flag": rng.random(n) < 0.8})
        found[name]["era"] = rng.choice(["B", "C"], n)
        found[name].to_parquet(f"{name}.parquet")
    return found


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"{FIT} -y pt --select 'flag && pt > 35'", "cuts on the target 'pt'"),
        (f"{FIT} -y pt --select 'pt > 35' --bounds pt=none", "cuts on the target 'pt'"),
        (f"{FIT} -y iso --select 'iso != -999'", "--bounds iso=..."),
        (f"{FIT} -y pt --sim-weight '2 * (pt > 35)'", "--sim-weight '2 * (pt > 35)' cuts on"),
        (f"{RELATIVE} --select 'rel < 0.1'", "cuts on the target 'rel'"),
        (f"{RELATIVE} --select 'pt > 35'", "cuts on 'pt', and so on the target 'rel'"),
        (f"{RELATIVE} -x pt --select 'iso < 5'", "cuts on 'iso', and so on the target 'rel'"),
        (f"{FIT} -x hard -y pt --column 'hard=pt>40' --select 'pt > 35'", "the target 'pt'"),
    ],
)
def test_a_cut_on_a_target_is_refused(shell, flags, cause):
    message = shell.refused(flags)
    assert cause in message
    assert "--select-after" in message


@pytest.mark.parametrize(
    "flags",
    [
        f"{FIT} -y pt --select 'pt > 35' --bounds pt=35:",
        f"{FIT} -y iso --select 'iso != -999' --bounds iso=0:",
        f"{FIT} -y pt --sim-weight 'flag * 2' --data-weight '1 + pt / 100'",
        f"{RELATIVE} -x pt --select 'pt > 35'",
        f"{RELATIVE} -x logpt --column 'logpt=log(pt)' --select 'pt > 35 && logpt < 4'",
    ],
)
def test_what_hides_nothing_is_allowed(shell, flags):
    shell.ok(f"{flags} --alphas 0.1 0.5 0.9")


def test_a_samples_own_selection_is_refused_by_a_run_but_not_by_its_tables():
    job = pyqmap.Job(sim="sim.parquet", data={"files": "data.parquet", "select": "pt > 35"}, y="pt")
    with pytest.raises(ValueError, match=r"cuts on the target 'pt'.*`select_after`"):
        job.run()
    assert job.tables()[1]["pt"].min() > 35


def test_the_fit_ignores_it_and_the_map_records_it(shell, tables):
    shell.ok(f"{FIT} -y pt --select-after 'pt > 35' --hold-out 0.5 --replicas 2")
    job = pyqmap.Job(sim="sim.parquet", data="data.parquet", y="pt", hold_out=0.5)
    ours, plain = pyqmap.load("new.qmap"), job.run()[0]
    assert ours.map_event(38.0) == plain.map_event(38.0) == pytest.approx(0.9 * 38, abs=0.5)
    assert ["select-after", "pt", ">", "35"] in map(
        str.split, shell.ok("info new.qmap").split("\n")
    )


def test_the_report_selects_the_data_and_the_corrected_simulation(shell, tables):
    shell.ok(f"{FIT} -y pt")
    command = "closure new.qmap sim.parquet data.parquet --json --cut 'hard=pt>45'"
    metrics = json.loads(shell.ok(f"{command} --select-after 'pt > 35 && flag'"))
    sim, data = tables.values()
    after = sim.assign(**pyqmap.load("new.qmap").map_events(sim))
    for name, table in ("before", sim), ("after", after), ("data", data):
        passes = (table.pt > 35) & table.flag
        assert metrics["cuts"]["select-after"][name] == pytest.approx(passes.mean())
        assert metrics["cuts"]["hard"][name] == pytest.approx((table.pt[passes] > 45).mean())
    assert metrics["columns"]["pt"]["tails"]["low"][-1]["cut"] > 35
    assert (metrics["verdict"], metrics["cuts"]["select-after"]["has_power"]) == ("pass", True)
    assert "cuts on the target 'pt' before" in shell(f"{command} --select 'pt > 35'").err
    assert "--select-after keeps 0 of" in shell.refused(f"{command} --select-after 'pt > 500'")


def test_it_may_name_a_label_and_the_column_of_a_target():
    keys = {"x": "era", "y": "e", "column": {"e": "pt"}, "hold_out": 0.5}
    job = pyqmap.Job(
        sim="sim.parquet", data="data.parquet", select_after="pt > 37.8 && era == 'B'", **keys
    )
    found = job.run()[1].metrics["cuts"]["select-after"]
    assert [found["after"], found["data"]] == pytest.approx([0.25, 0.25], abs=0.03)
    assert found["before"] > 0.33


def test_the_report_fails_a_map_that_was_fitted_to_cut_samples(shell):
    shell.ok(f"{FIT} -y pt --select 'pt > 35' --bounds pt=35:")
    out = shell.ok("closure new.qmap sim.parquet data.parquet --json --select-after 'pt > 35'")
    metrics = json.loads(out)
    assert metrics["columns"]["pt"]["verdict"] == "pass"
    assert metrics["cuts"]["select-after"]["verdict"] == metrics["verdict"] == "fail"
