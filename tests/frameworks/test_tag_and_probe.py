"""The recipe of docs/tag-and-probe.md gives the true efficiency, with either subtraction."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "tag-and-probe.md").read_text(encoding="utf-8")
SCRIPT = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S))


@pytest.mark.parametrize("subtraction", ["sweights", "sidebands"])
def test_the_corrected_efficiency_is_the_true_one(subtraction):
    assert SCRIPT.count('subtraction = "sweights"') == 1
    found = {}
    exec(SCRIPT.replace('subtraction = "sweights"', f'subtraction = "{subtraction}"'), found)
    before, after = (found["efficiency"](found[name]) for name in ("events", "corrected"))
    assert abs(before - found["truth"]) >= 0.1
    assert after == pytest.approx(found["truth"], abs=0.015)
    assert 0 < found["corrected"]["r9"].min() < found["corrected"]["r9"].max() <= 1.02
