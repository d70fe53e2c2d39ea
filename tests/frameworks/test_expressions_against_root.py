"""A selection in ROOT's spelling gives the rows of `TTree::Draw`, or is refused."""

import json
from importlib.util import find_spec

import numpy as np
import pytest
from cli_support import write
from processes import run_python

from pyqmap._expressions import parse, truth

pytestmark = pytest.mark.skipif(not find_spec("ROOT"), reason="ROOT is not installed")

RNG = np.random.default_rng(0)
COLUMNS = {
    "q": RNG.integers(-5, 6, 200).astype("i4"),
    "n": RNG.integers(0, 4, 200).astype("u4"),
    "pdg": RNG.choice([-521, 511, 22, 500], 200).astype("i4"),
    "x": (RNG.integers(-30, 30, 200) / 10).astype("f4"),
    "ok": RNG.random(200) < 0.5,
}
SAME = [
    *(f"x {sign} {cut} && n < 9" for sign in ("<", "<=", ">", ">=") for cut in (0.1, 0.7, -1.3)),
    "x * 2 > 0.2 && TMath::Max(x, 0) - 1.1 <= 0",
    "TMath::Abs(x) < 1.4 || !ok",
    "n - 1 < 0 && q / 2 > 0.4",
    "q % 2 == 0 && !n",
    "abs(pdg) % 100 == 21 && (n & 2)",
    "(x > 0) * (n > 1) || ok && q < 0",
]
REFUSED = ["q % 2 == 1 && n < 9", "abs(pdg) / 100 % 10 == 5 && n < 9", "0 < x < 1 && n < 9"]

DRAW = """
import json, warnings
warnings.simplefilter("ignore")
import ROOT
file = ROOT.TFile("in.root")
tree, rows = file.Get("Events"), {{}}
for text in {texts!r}:
    count = tree.Draw("Entry$", text, "goff")
    rows[text] = [int(tree.GetV1()[row]) for row in range(count)]
print(json.dumps(rows))
"""


@pytest.fixture(scope="module")
def roots_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draw")
    write(folder / "in.root", COLUMNS)
    return json.loads(run_python(DRAW.format(texts=SAME), folder))


@pytest.mark.parametrize("text", SAME)
def test_the_rows_are_roots(roots_rows, text):
    found = np.flatnonzero(truth(parse(text, "here", is_selection=True)(COLUMNS))).tolist()
    assert found == roots_rows[text]
    assert 0 < len(found) < 200


@pytest.mark.parametrize("text", REFUSED)
def test_or_the_text_is_refused(text):
    with pytest.raises(ValueError, match="ROOT"):
        parse(text, "here", is_selection=True)(COLUMNS)
