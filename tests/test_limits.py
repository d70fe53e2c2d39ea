"""Input past a limit is refused quickly, and input below them all costs in proportion to its size.

Every case runs in one child process, under a cap on memory and a cap on each case's CPU time.
"""

import json
import re
import sys
from pathlib import Path

import pytest
from limit_cases import CHEAP, REFUSED
from processes import run_python

from pyqmap._expressions.parser import MAX_DEPTH, MAX_LENGTH
from pyqmap._jobs import job_file
from pyqmap._model import limits
from pyqmap._training.rows.tables import MAX_VALUE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
SUPPORT = Path(__file__).with_name("support")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    script = (
        f"import sys; sys.path.append({str(SUPPORT)!r})\nimport limit_cases; limit_cases.main()"
    )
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


def test_the_page_states_every_limit_in_its_own_row():
    unstated = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}

    def count(name):
        return f"{unstated.pop(name):,}"

    def magnitude(value):
        return f"{value:g}".replace("+", "")

    expected = {
        "Inputs: controls and targets together": count("MAX_INPUTS"),
        "Labels of one category": count("MAX_LABELS"),
        "Levels in `alphas`": count("MAX_LEVELS"),
        "Leaves of one tree, as in LightGBM": count("MAX_TREE_LEAVES"),
        "Forests and network heads of one target": count("MAX_PARTS"),
        "Network trunks of one target": count("MAX_TRUNKS"),
        "Atoms of one target": count("MAX_ATOMS"),
        "Knots of one tail": count("MAX_KNOTS"),
        "Values of one warp": count("MAX_WARP_VALUES"),
        "Tables of one warp": count("MAX_WARP_TABLES"),
        "Borders of a map": count("MAX_BORDERS"),
        "Distances of one border": count("MAX_BORDER_POINTS"),
        "Replicas of a map": count("MAX_REPLICAS"),
        "Variations of a map": count("MAX_VARIATIONS"),
        "Characters of a variation's name": count("MAX_NAME_LENGTH"),
        "Layers of a trunk": count("MAX_LAYERS"),
        "Units of a layer": count("MAX_WIDTH"),
        "A saved map, or one LightGBM model file": (
            f"{unstated.pop('MAX_FILE_BYTES') / 2**30:g} GiB"
        ),
        "The JSON manifest of a saved map, or its header": (
            f"{unstated.pop('MAX_MANIFEST_BYTES') / 2**20:g} MiB"
        ),
        "The depth to which their lists and objects nest": count("MAX_NESTING"),
        "The characters of an integer in them": count("MAX_DIGITS"),
        "An expression": f"{MAX_LENGTH:,} characters, nested {MAX_DEPTH} deep",
        "A job file": f"{job_file.MAX_BYTES / 2**20:g} MiB",
        "A value in a training sample": magnitude(MAX_VALUE),
        "A leaf, a bias or a coefficient": magnitude(unstated.pop("MAX_MAGNITUDE")),
        "What a network's float32 values could reach": magnitude(unstated.pop("MAX_ACTIVATION")),
        "What a quantile could reach": magnitude(unstated.pop("MAX_QUANTILE")),
    }
    assert not unstated, "give each limit a row, here and on the page"
    page = (SUPPORT.parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| (.+) \| (.+) \|$", page, re.MULTILINE))
    assert rows == {"What": "Limit"} | expected
