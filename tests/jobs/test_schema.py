"""All that lists a job's keys follows from their one declaration."""

import inspect
import json
import runpy
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyqmap
from pyqmap._cli.arguments import parse
from pyqmap._cli.job_flags import job_to_fit
from pyqmap._jobs.job_file import as_toml
from pyqmap._jobs.record import record_of
from pyqmap._jobs.schema import KEYS

ROOT = Path(__file__).parents[2]

# For each key: its flags, its line in a file, and its value in Python.
SPELLINGS = {
    "sim": ("s.root", '"s.root"', "s.root"),
    "data": ("d.root", '[{ files = ["d.root"] }]', {"files": "d.root"}),
    "x": ("-x a -x b", '["a", "b"]', ("a", "b")),
    "y": ("-y c", '"c"', "c"),
    "column": ("--column a=2*u", '{ a = "2*u" }', {"a": "2*u"}),
    "select": ("--select u>1", '"u>1"', "u>1"),
    "select_after": ("--select-after c>1", '"c>1"', "c>1"),
    "sim_weight": ("--sim-weight 2", "2", 2),
    "data_weight": ("--data-weight w", '"w"', "w"),
    "bounds": ("--bounds c=0:1", "{ c = [0, 1] }", {"c": (0, 1)}),
    "atom": ("--atom c=0,1", "{ c = [0, 1] }", {"c": [0, 1]}),
    "step": ("--step c=none", '{ c = "none" }', {"c": None}),
    "learner": ("--learner sqr", '"sqr"', "sqr"),
    "alphas": ("--alphas 0.1 0.9", "[0.1, 0.9]", [0.1, 0.9]),
    "seed": ("--seed 3", "3", 3),
    "replicas": ("--replicas 4", "4", 4),
    "hold_out": ("--hold-out 0.25", "0.25", 0.25),
    "refit": ("--refit", "true", True),
    "cut": ("--cut t=c<=1", '{ t = "c<=1" }', {"t": "c<=1"}),
    "derived": ("--derived r=c/a", '{ r = "c/a" }', {"r": "c/a"}),
    "key": ("--key run event", '["run", "event"]', ["run", "event"]),
    "note": ("--note hello", '"hello"', "hello"),
    "encoding": ("--encoding cp1252", '"cp1252"', "cp1252"),
    "scheduler": ("--scheduler there", '"there"', "there"),
    "output": ("-o m.qmap", '"m.qmap"', Path("m.qmap")),
    "report": ("--report r.html", '"r.html"', "r.html"),
    "force": ("--force", "true", True),
}


def test_flags_a_file_and_python_give_the_same_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = " ".join(flag for flag, _, _ in SPELLINGS.values())
    lines = (f"{name.replace('_', '-')} = {line}" for name, (_, line, _) in SPELLINGS.items())
    Path("j.toml").write_text("\n".join(lines))
    job = pyqmap.Job(**{name: value for name, (_, _, value) in SPELLINGS.items()})
    assert job == pyqmap.Job.load("j.toml") == job_to_fit(parse(["fit", *flags.split()]))
    assert job == job_to_fit(parse(["fit", "--job", "j.toml"]))
    plain = pyqmap.Job(sim="0.root", data="0.root", y="z")
    assert [name for name in SPELLINGS if getattr(job, name) == getattr(plain, name)] == []


def test_apply_takes_its_commands_flags_as_keywords():
    flags = vars(parse(["apply", "m", "i", "-o", "o"])).keys() - {"command", "map", "_given"}
    assert flags == inspect.signature(pyqmap.apply).parameters.keys() - {"qmap"}


@pytest.mark.parametrize("name", KEYS)
def test_the_docstring_describes_each_key(name):
    assert f"\n{name}\n    {KEYS[name].sentence}" in pyqmap.Job.__doc__


def test_the_manual_has_the_tables_of_the_schema():
    tool = runpy.run_path(str(ROOT / "tools/job_keys.py"))
    page = tool["PAGE"].read_text("utf-8")
    assert page == tool["with_tables"](page), "run python tools/job_keys.py"
    assert "| `hold-out` | `--hold-out SHARE` |" in page


@given(st.text(), st.text(min_size=1))
def test_any_text_survives_the_record_and_a_printed_job(note, name):
    job = pyqmap.Job(sim="s", data="d", y=name, note=note, column={name: note})
    record = json.loads(json.dumps(record_of(job, {"sim": [[name]], "data": [["d"]]})))
    read = tomllib.loads(as_toml(record))
    assert (read["note"], read["column"], read["sim"]) == (note, {name: note}, [{"files": [name]}])
