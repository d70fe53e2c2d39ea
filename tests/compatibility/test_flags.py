"""The released flags keep their meaning: each command line gives what it has always given."""

import shlex
from pathlib import Path

import pytest

import pyqmap
from pyqmap._cli.arguments import parse
from pyqmap._cli.job_flags import given_keys, job_to_check, job_to_fit

MAP = pyqmap.load(Path(__file__).with_name("maps") / "imported-1.qmap")
*CONTROLS, TARGET = MAP.inputs
WEIGHTS = "--sim-weight u --data-weight v", {"sim_weight": "u", "data_weight": "v"}
REPORT = "--cut c=d --derived e=f", {"cut": {"c": "d"}, "derived": {"e": "f"}}
READING = (
    f"--column {TARGET}=b --select s --key run event --encoding cp1252 --force",
    {
        "column": {TARGET: "b"},
        "select": "s",
        "key": ["run", "event"],
        "encoding": "cp1252",
        "force": True,
    },
)
FIT = [
    WEIGHTS,
    REPORT,
    READING,
    ("-y a b -x c d", {"y": [TARGET, "a", "b"], "x": ["c", "d"]}),
    ("--learner sqr --seed 1 --note n", {"learner": "sqr", "seed": 1, "note": "n"}),
    ("--hold-out 0.2 --report r", {"hold_out": 0.2, "report": "r"}),
    (f"--bounds {TARGET}=0:1", {"bounds": {TARGET: (0, 1)}}),
    (f"--atom {TARGET}=-2,-1 --step {TARGET}=1", {"atom": {TARGET: [-2, -1]}, "step": {TARGET: 1}}),
    ("--alphas 0.1 0.9 --replicas 5", {"alphas": [0.1, 0.9], "replicas": 5}),
    ("--scheduler address", {"scheduler": "address"}),
    (f"--period {TARGET}=360", {"period": {TARGET: 360}}),
    (f"-x c --relative-to {TARGET}=c", {"x": "c", "relative_to": {TARGET: "c"}}),
    ("--hold-out 0.2 --refit", {"hold_out": 0.2, "refit": True}),
    ("--hold-out 0.2 --select-after s", {"hold_out": 0.2, "select_after": "s"}),
]


def options_of(line):
    return parse(shlex.split(line))


@pytest.mark.parametrize(("flags", "keys"), FIT)
def test_fit(flags, keys):
    job = job_to_fit(options_of(f"fit s d -y {TARGET} -o m {flags}"))
    assert job == pyqmap.Job(**{"sim": "s", "data": "d", "y": TARGET, "output": "m"} | keys)


@pytest.mark.parametrize(("flags", "keys"), [WEIGHTS, REPORT, READING])
def test_closure(flags, keys):
    job = job_to_check(options_of(f"closure m s d {flags}"), MAP)
    assert job == pyqmap.Job(sim="s", data="d", x=CONTROLS, y=TARGET, **keys)


def test_apply():
    options = options_of(f"apply m i -o out {READING[0]} --scheduler address")
    assert given_keys(options, CONTROLS, [TARGET]) == READING[1] | {"scheduler": "address"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("demo folder", {"folder": Path("folder")}),
        ("fit --job j --output m", {"job": Path("j"), "output": "m"}),
        ("apply m i j -o out", {"map": Path("m"), "inputs": ["i", "j"], "output": "out"}),
        ("apply m i --output out --replicas", {"output": "out", "replicas": True}),
        ("apply m i -o out --keep a* b*", {"keep": ["a*", "b*"], "replicas": False}),
        ("closure m s d -o r --json", {"map": Path("m"), "output": "r", "json": True}),
        ("closure m --job j --replicas", {"job": Path("j"), "replicas": True}),
        ("closure m s d --output r", {"output": "r", "json": False}),
        ("apply m i -o out --variations --covered", {"variations": True, "covered": True}),
        ("fit --job j --strict", {"strict": True}),
        ("closure m --job j --strict --select-after s", {"strict": True, "select_after": "s"}),
        (
            "impact m i j -o r --weight w --json",
            {"files": ["i", "j"], "weight": "w", "json": True},
        ),
        ("info m --job", {"map": Path("m"), "job": True, "json": False}),
        ("info --json", {"map": None, "json": True}),
        ("config --cflags --ldflags", {"cflags": True, "ldflags": True, "cmake": False}),
        ("config --cmake", {"cmake": True}),
    ],
)
def test_the_flags_that_are_no_keys_of_a_job(line, expected):
    options = options_of(line)
    assert options.command == line.split()[0]
    assert {name: getattr(options, name) for name in expected} == expected
