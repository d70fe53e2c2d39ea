"""``impact`` and ``closure`` on new files, where the samples of a job differ in their era."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import write

import pyqmap

JOB = """
x = ["era"]
y = ["e"]
select = "probe"
key = ["event"]
output = "eras.qmap"
hold-out = 0.1
cut.high = "e > 1"
column.era = "{job}"
[[sim]]
files = "sim.parquet"
{sim}
[[data]]
files = "data.parquet"
{data}
"""
BY_RUN = "where(run < 5, 'A', 'B')"
OF_SIM = JOB.format(job=BY_RUN, sim="column.era = \"'simulation'\"", data="")
OF_DATA = JOB.format(job="'simulation'", sim="", data=f'column.era = "{BY_RUN}"')
DIVIDED = "--column \"era=where(event % 2 == 0, 'A', 'B')\""
CLOSURE = "closure eras.qmap sim.parquet data.parquet --json"


@pytest.fixture
def fitted(shell):
    """The data of era A is like the simulation, and that of B is larger by 2."""
    rng, n = np.random.default_rng(0), 2000
    run = rng.integers(0, 10, n)
    both = {"event": np.arange(n), "probe": np.ones(n, bool)}
    write("sim.parquet", both | {"run": np.ones(n, int), "e": rng.normal(size=n)})
    write("data.parquet", both | {"run": run, "e": rng.normal(2.0 * (run >= 5))})
    write("signal.parquet", {"event": np.arange(n), "run": run * 0, "e": rng.normal(size=n)})
    Path("job.toml").write_text(OF_SIM)
    pyqmap.Job.load("job.toml").run()[0].save("eras.qmap")


def test_impact_takes_no_definition_that_a_sample_replaces(shell, fitted):
    line = "impact eras.qmap signal.parquet --job job.toml --json"
    for job in OF_SIM, OF_DATA, OF_SIM.partition("[[sim]]")[0]:
        Path("job.toml").write_text(job)
        assert "--column era=" in shell.refused(f"{line} --select true")
    found = json.loads(shell.ok(f"{line} --select true {DIVIDED}"))
    assert found["cuts"]["high"]["after"] == pytest.approx(0.5, abs=0.04)

    message = shell.refused(f"{line} {DIVIDED}")
    assert "the job's select 'probe'" in message
    assert "their own selection with --select" in message


def test_closure_keeps_the_eras_of_the_data(shell, fitted):
    for job, flags in (OF_DATA, ""), (OF_SIM, DIVIDED):
        Path("job.toml").write_text(job)
        found = json.loads(shell.ok(f"{CLOSURE} --job job.toml {flags}"))
        assert found["verdict"] == "pass"
        assert found["cuts"]["high"]["after"] == pytest.approx(0.5, abs=0.04)
    assert "holds for the data too" in shell(f"{CLOSURE} {DIVIDED}").err


def test_closure_takes_nothing_on_which_the_replaced_samples_disagree(shell, fitted):
    more = '[[data]]\nfiles = "b.parquet"\nweight = "2"\ncolumn.era = "\'B\'"\n'
    Path("job.toml").write_text(OF_SIM + more)
    result = shell(f"{CLOSURE} --job job.toml")
    assert result.status == 2
    assert "--column era=" in result.err
    assert "give their weight with --data-weight" in result.err


def test_a_refusal_spells_the_keys_of_a_job_file_as_that_does(shell, fitted):
    Path("job.toml").write_text(OF_SIM.replace('"probe"', '"e > 0"'))
    message = shell.refused("fit --job job.toml -o other.qmap")
    assert "the job's select-after" in message
    assert "the job's bounds = { e = ... }" in message
    assert "--" not in message


def test_a_fit_to_other_files_says_which_definitions_they_lose(shell, fitted):
    result = shell("fit sim.parquet data.parquet --job job.toml -o other.qmap")
    assert "a [[sim]] of the job defines 'era' as 'simulation'" in result.err
    assert "[[data]] of the job" not in result.err


def test_a_label_without_quotes_is_explained_even_if_it_resembles_a_column(shell, fitted):
    message = shell.refused("impact eras.qmap signal.parquet --column era=Run3B")
    assert "it needs quotes of its own: \"'Run3B'\"" in message


def test_the_printed_count_leaves_out_rows_of_weight_zero(shell, fitted):
    out = shell.ok("fit sim.parquet data.parquet -y e --data-weight 'event % 4' -o new.qmap")
    assert "2,000 simulated and 1,500 data rows" in out
