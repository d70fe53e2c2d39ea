"""Expressions, selections and job files give what the same steps give by hand."""

import json
import os
import tomllib
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from cli_support import read, write
from job_case import JOB, TABLES, by_hand, inputs, results, write_job

import pyqmap

FIT = "fit --job job/j.toml"


@pytest.fixture(autouse=True)
def job(shell, monkeypatch):
    write_job(monkeypatch)


def fitted(shell, options=""):
    result = shell(f"{FIT} {options}")
    assert result.status == 0, result
    return pyqmap.load("job/new.qmap")


def test_a_job_gives_the_map_of_arrays_selected_by_hand_and_records_itself(shell):
    y = [pyqmap.Target("width", bounds=(0, None)), "iso"]
    options = {"x": ["logpt", "rho", "era"], "alphas": [0.1, 0.5, 0.9], "learner": pyqmap.Trees()}
    assert results(fitted(shell)) == results(pyqmap.fit(*by_hand(), y=y, sim_weight="w", **options))

    facts = json.loads(shell.ok("info job/new.qmap --json"))
    assert facts["note"] == facts["job"]["note"] == tomllib.loads(JOB)["note"]
    assert facts["job"]["column"] == tomllib.loads(JOB)["column"]
    assert facts["provenance"]["files"]["data"] == [
        {
            "name": os.path.abspath("job/data.root"),
            "size": os.path.getsize("job/data.root"),
            "events": 1500,
            "objects": len(by_hand()[1]),
        }
    ]
    shown = shell.ok("info job/new.qmap")
    assert all(text in shown for text in ("sim/b.parquet", "1,500", "0.5 * rho", facts["checksum"]))
    assert "\x1b" not in shown

    Path("again.toml").write_text(shell.ok("info job/new.qmap --job"), "utf-8")
    assert shell("fit --job again.toml").status == 0
    assert Path("new.qmap").read_bytes() == Path("job/new.qmap").read_bytes()


def test_flags_beside_a_job_win(shell):
    flags = "-x logpt -y width --select 'Photon_pt > 30' --column logpt=Photon_pt --sim-weight 1"
    shell(f"{FIT} {flags} -o other.qmap --seed 3")
    job = json.loads(shell.ok("info other.qmap --json"))["job"]
    assert (job["x"], job["select"], job["seed"]) == (["logpt"], "Photon_pt > 30", 3)
    assert job["column"] == {"logpt": "Photon_pt", "width": "Photon_width"}
    assert [sample["weight"] for sample in job["sim"]] == ["1", "1"]


def test_a_flag_given_twice_warns(shell):
    result = shell(f"{FIT} --sim-weight rho --sim-weight 2")
    assert "--sim-weight is given twice, and only the last one counts" in result.err


@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_apply_uses_the_maps_columns_and_leaves_the_rest_unchanged(shell):
    qmap, table = fitted(shell, "--replicas 2"), TABLES["sim/a.root"]
    command = "apply job/new.qmap job/sim/a.root -o out.root --column era=0 --key event --force"
    warning = shell(command).err
    assert all(text in warning for text in ("outside the map's ranges", "in 'logpt'", "selection"))

    shell.ok(f"{command} --select 'Photon_pt > 36 && logpt < 4.5' --replicas")
    written, given = read("out.root"), inputs(table, np.zeros(900, int))
    chosen = (table["Photon_pt"] > 36) & (given["logpt"] < 4.5)
    for suffix, own in ("", qmap), ("_01", qmap.replicas[1]):
        expected = own.map_events(given, key=table["event"])
        for column, target in ("Photon_width", "width"), ("iso", "iso"):
            values = ak.where(chosen, expected[target], given[target])
            assert written[f"{column}_corrected{suffix}"] == values.tolist()
    assert "--column era=" in shell.refused(command.replace("--column era=0", ""))


def test_a_file_without_the_maps_columns_is_read_by_the_inputs_names(shell):
    qmap = fitted(shell)
    table = {name: by_hand()[0][name].to_numpy() for name in qmap.inputs}
    write("flat.parquet", table)
    result = shell("apply job/new.qmap flat.parquet -o out.parquet")
    assert "lacks the columns of logpt = log(Photon_pt)" in result.err
    assert read("out.parquet")["iso_corrected"] == qmap.map_events(table)["iso"].tolist()


@pytest.mark.slow
def test_closure_takes_the_jobs_samples_and_cuts(shell):
    qmap = fitted(shell, "--replicas 2")
    out = shell.ok(
        "closure job/new.qmap --job job/j.toml --derived 'y2=2*width' --json --replicas -o r.html"
    )
    report = pyqmap.closure(
        qmap,
        *by_hand(),
        sim_weight="w",
        cuts={"narrow": lambda t: (t["width"] < 1.5) & (t["iso"] < 1) & (t["pt"] > 40)},
        derived={"y2": lambda t: 2 * t["width"]},
    )
    found = json.loads(out)
    assert (found["cuts"], found["columns"]) == (report.metrics["cuts"], report.metrics["columns"])
    assert found["events"]["table_rows"] == {"sim": 1900, "data": 1500}
    page, checksum = (
        Path("r.html").read_text("utf-8"),
        json.loads(shell.ok("info job/new.qmap --json"))["checksum"],
    )
    for text in checksum, "&lt;b&gt;", "sim/b.parquet", "Photon_pt &gt; 35", "0.5 * rho", "1,900":
        assert text in page


def test_a_refit_without_replicas_has_none(shell):
    fitted(shell, "--replicas 2")
    fitted(shell, "--force --seed 1")
    command = "apply job/new.qmap job/sim/a.root -o out.root --column era=0 --replicas"
    assert "holds no replicas" in shell.refused(command)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "Photon_pt > 35",
            "Photon_PT > 35",
            "job's select 'Photon_PT > 35': job/sim/a.root has no col",
        ),
        ("Photon_pt > 35", "Photon_pt > > 35", "at '>' (character 13): a syntax error"),
        ("Photon_pt > 35", "Photon_pt < 0", "'Photon_pt < 0' keeps nothing of"),
        ("Photon_pt > 35", "hits > Photon_pt", "jagged columns need equal counts"),
        ("Photon_pt > 35", "hits > 0", "jagged columns need equal counts"),
        ("0.5 * rho", "open('x', 'w')", "job's sim-weight \"open('x', 'w')\", at"),
        ("alphas =", "alpha =", "job/j.toml has the unknown key 'alpha'; did you mean 'alphas'"),
        ("weight =", "wieght =", "job/j.toml: sim number 1 has the unknown key 'wieght'"),
        ("logpt =", "lgpt =", "column has the unknown key 'lgpt'"),
        ("[0.1,", '["low",', "alphas number 1 is 'low'; use a number"),
        ("[column]", "[column", "job/j.toml is not a TOML file"),
        ("bounds =", "bounds = " + "[" * 5000, "job/j.toml is not a TOML file"),
        ("select = ", "select =\xa0", r"which reads 'select =\xa0"),
        ("alphas =", 'seed = "3"\nalphas =', "2**63 - 1, without quotes"),
        (JOB, "\n", "job/j.toml is empty"),
        ('files = "data.root"', "", "data number 1 has no files"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_job_is_refused_with_its_place(shell, old, new, message):
    hits = ak.unflatten(np.arange(900.0), 1)
    write("job/sim/a.root", TABLES["sim/a.root"] | {"hits": hits})
    Path("job/j.toml").write_text(JOB.replace(old, new), "utf-8")
    assert message in shell.refused(f"{FIT} --hold-out 0.2")


def test_a_selection_of_objects_cannot_repeat_whole_events(shell):
    command = "fit job/data.root job/data.root -y rho -o o.qmap --select 'Photon_pt > 30'"
    assert "several values where the map's inputs have one" in shell.refused(command)


@pytest.mark.parametrize(
    ("old", "new", "command", "warning"),
    [
        (
            '"sim/b.parquet"]\nselect = "event % 2 == 0"',
            '"sim/a.root"]',
            FIT,
            "is in 2 samples of sim",
        ),
        ("Photon_width <", "Photon_isolation <", f"{FIT} --hold-out 0.3", "as it is in the file"),
        (
            "era = 0",
            'era = 0, rho = "2 * rho"',
            "apply job/new.qmap job/data.root -o o.root --column era=0",
            "some of the map's samples had rho = 2 * rho",
        ),
    ],
)
@pytest.mark.slow
def test_what_may_not_be_meant_warns(shell, old, new, command, warning):
    Path("job/j.toml").write_text(JOB.replace(old, new), "utf-8")
    if command.startswith("apply"):
        fitted(shell)
    assert warning in shell(command).err


def test_an_empty_weight_is_refused_and_files_may_follow_two_dashes(shell):
    command = "fit -y rho -o o.qmap {} -- job/data.root job/data.root"
    assert "it is empty" in shell.refused(command.format("--sim-weight ''"))
    shell.ok(command.format(""))
    shell.ok("closure o.qmap --json -- job/data.root job/data.root")


def test_a_files_force_is_not_for_closures_report_and_flags_win_over_bad_values(shell):
    Path("job/j.toml").write_text(f"force = true\nreplicas = 1\n{JOB}", "utf-8")
    fitted(shell, "--replicas 0")
    Path("report.html").write_text("mine")
    assert "report.html exists" in shell.refused("closure job/new.qmap --job job/j.toml")
