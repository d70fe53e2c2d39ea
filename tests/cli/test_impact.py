"""``pyqmap impact``."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from cli_support import jagged_photons, write
from closure_cases import Page
from defined_case import defined_map
from impact_cases import (
    CUTS,
    DERIVED,
    assert_close,
    impact_metrics,
    map_with_members,
    signal,
    without_dependence,
)

FLAGS = "--cut 'high=y > 1' --cut 'beside=y < 0 && mass > 0' --derived 'product=y * mass'"


@pytest.fixture
def files(shell):
    """Nothing of the first file has x above -1."""
    events = signal(1200)
    events["x"][:100] = -1.5
    for name, rows in ("a.parquet", slice(100)), ("b.root", slice(100, None)):
        write(name, {column: own[rows] for column, own in events.items()})
    map_with_members().save("members.qmap")
    return events


def test_every_selected_row_of_every_file_counts(shell, files, monkeypatch):
    monkeypatch.setattr("pyqmap._jobs.fitting.blocks._EVENTS", 300)
    monkeypatch.setattr("pyqmap._jobs.fitting.sides.CHECKED_ROWS", 200)
    out = shell.ok(
        f"impact members.qmap a.parquet b.root --json --weight w --select 'x > -1' {FLAGS}"
    )
    kept = {name: own[files["x"] > -1] for name, own in files.items()}
    expected = impact_metrics(map_with_members(), kept, weight="w", cuts=CUTS, derived=DERIVED)
    assert_close(without_dependence(json.loads(out)), without_dependence(expected))
    assert not Path("impact.html").exists()


def test_the_page_is_written_and_replaced_only_with_force(shell, files):
    out = shell.ok("impact members.qmap a.parquet -o page.html --cut 'high=y > 1'")
    assert out.startswith("Impact on 100 events")
    assert out.endswith("Report: page.html\n")
    assert "Cut highy > 1" in Page(Path("page.html").read_text("utf-8")).text
    assert "--force" in shell.refused("impact members.qmap a.parquet -o page.html")
    assert "input" in shell.refused("impact members.qmap a.parquet -o members.qmap --force")
    assert "--weight" in shell.refused("impact members.qmap a.parquet --weight nothing")


def test_jagged_files_are_read_through_the_maps_definitions(shell):
    events, qmap = jagged_photons(200), defined_map()
    write("signal.root", events)
    qmap.save("defined.qmap")
    line = "impact defined.qmap signal.root --json --key event --cut 'zero=iso == 0'"
    after = ak.flatten(qmap.map_events(events, key="event")["iso"])
    assert json.loads(shell.ok(line))["cuts"]["zero"]["after"] == np.mean(after == 0)


def test_a_job_gives_its_selection_weight_and_cuts_but_not_its_files(shell, files):
    job = 'select = "x > -1"\nselect-after = "y > 0"\nsim-weight = "w"\ncut.high = "y > 1"\n'
    Path("job.toml").write_text(f'{job}[[sim]]\nfiles = "absent.root"\n')
    line = "impact members.qmap b.root --json"
    flags = "--select 'x > -1' --weight w --cut 'select-after=y > 0' --cut 'high=y > 1'"
    assert shell.ok(f"{line} --job job.toml") == shell.ok(f"{line} {flags}")
    Path("job.toml").write_text(f'{job}[[sim]]\nfiles = "absent.root"\nweight = "2 * w"\n')
    assert "give their weight with --weight" in shell.refused(f"{line} --job job.toml")
    assert shell.ok(f"{line} --job job.toml --weight w") == shell.ok(f"{line} {flags}")


def test_a_selection_on_a_target_warns(shell, files):
    result = shell("impact members.qmap b.root --json --select 'y > 0'")
    assert result.status == 0
    assert "move that cut to --cut" in result.err
