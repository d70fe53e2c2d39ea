"""Input past a limit is refused quickly, and input below them all costs in proportion to its size.

Every case runs in one child process, under a cap on memory and a cap on each case's CPU time.
"""

import json
import sys
from pathlib import Path

import pytest
from limit_cases import CHEAP, REFUSED
from processes import run_python

from pyqmap._model import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
TESTS = Path(__file__).parent


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    script = f"import sys; sys.path.append({str(TESTS)!r})\nimport limit_cases; limit_cases.main()"
    return json.loads(run_python(script, tmp_path_factory.mktemp("limits"), OMP_NUM_THREADS="1"))


@pytest.mark.parametrize("name", REFUSED)
def test_input_past_a_limit_is_refused_under_the_caps(outcomes, name):
    assert outcomes[name].startswith("ValueError")
    messages = outcomes[name].split(" | ")
    assert len(messages) == (1 if name.startswith(("imported", "fitted")) else 2)
    assert all(REFUSED[name][1] in message for message in messages)
    assert len(outcomes[name]) < 600


@pytest.mark.parametrize("name", CHEAP)
def test_small_files_that_ask_for_much_are_mapped_under_the_caps(outcomes, name):
    assert outcomes[name] == "done"


def test_the_page_states_every_limit():
    page = (TESTS.parent / "docs/limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            forms = f"{value:,}", f"{value:g}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"
            assert any(f"| {form.replace('+', '')} |" in page for form in forms), name
