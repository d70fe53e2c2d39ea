import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import read, write

import pyqmap
from pyqmap._cli import main
from pyqmap._cli.arguments import parse

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


@pytest.fixture
def small_demo(monkeypatch):
    for name in ("TRAINING_EVENTS", "MAPPED_EVENTS", "CHECKED_EVENTS", "JOB_EVENTS"):
        monkeypatch.setattr(f"pyqmap._demo.steps.{name}", 3000)


@pytest.mark.usefixtures("small_demo")
@pytest.mark.slow
def test_the_examples_of_the_manual_run(shell):
    text = MANUAL.read_text("utf-8").replace("\\\n", "")
    commands = re.findall(r"^\$ (.*)$", text, re.MULTILINE)
    outputs = {}
    for command in commands:
        program, _, arguments = command.partition(" ")
        assert program == "pyqmap"
        outputs[arguments.split()[0]] = shell.ok(arguments)
    assert set(outputs) == {"demo", "fit", "apply", "closure", "impact", "info", "config"}

    report = Path(outputs["demo"].splitlines()[-1].removeprefix("Report: "))
    assert "isolation" in report.read_text("utf-8")
    before, after = map(float, re.search(r"KS distance +(\S+) +(\S+)", outputs["demo"]).groups())
    assert after < before / 2
    shell.ok(re.search(r"pyqmap (apply .*)", outputs["demo"])[1])


@pytest.mark.usefixtures("small_demo")
def test_the_demo_names_the_extras_that_it_lacks(shell, monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    out = shell.ok("demo")
    assert "pyqmap[files]" in out
    assert "pyqmap[plot]" in out
    assert pyqmap.load("pyqmap-demo/demo.qmap").inputs[-1] == "isolation"


@pytest.mark.parametrize(
    "command", ["", "demo", "fit", "apply", "closure", "impact", "info", "config"]
)
def test_help_has_examples_that_parse(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    examples = capsys.readouterr().out.partition("example:\n")[2].partition("\n\n")[0]
    lines = examples.replace("\\\n", "").splitlines()
    assert lines
    for line in lines:
        inner = re.search(r"\$\((.*)\)", line)
        assert parse(shlex.split(inner[1] if inner else line)[1:]).command.startswith(command)


def test_info_describes_a_map(shell, qmap):
    facts = json.loads(shell.ok("info m.qmap --json"))
    assert facts["inputs"] == ["pt", "rho", "width", "isolation"]
    assert facts["targets"][1] == {
        "name": "isolation",
        "bounds": [0, None],
        "atom": 0,
        "atoms": [0],
        "step": None,
        "period": None,
        "relative_to": None,
    }
    assert facts["alphas"] == [0.1, 0.5, 0.9]
    assert facts["ranges"]["rho"] == list(qmap.ranges["rho"])
    assert re.search(r"isolation +0: +0 +none", shell.ok("info m.qmap"))
    qmap.inverse().save("inverse.qmap")
    assert "data to simulation" in shell.ok("info inverse.qmap")


def test_info_describes_the_installation(shell):
    facts = json.loads(shell.ok("info --json"))
    assert (facts["version"], facts["backends"]) == (pyqmap.__version__, pyqmap.backends())
    assert ", ".join(pyqmap.backends()) in shell.ok("info")


def test_control_characters_do_not_reach_the_terminal(shell):
    assert "\\x1b[2J.root matches no file" in shell.refused("apply m.qmap '\x1b[2J.root' -o o.csv")


def test_a_terminal_gets_a_progress_bar(shell, events, monkeypatch):
    write("in.parquet", events)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "row/s" in shell("apply m.qmap in.parquet -o out.csv").err


def test_the_module_applies_a_map_without_the_libraries_that_fit(shell, events):
    write("in.parquet", events)
    arguments = ["-X", "importtime", "-m", "pyqmap", "apply", "m.qmap", "in.parquet", "-o", "o.csv"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "o.csv: 100 rows written")
    assert not re.search(r"\| +(lightgbm|torch|matplotlib)$", result.stderr, re.MULTILINE)
    assert len(read("o.csv")["width_corrected"]) == 100
