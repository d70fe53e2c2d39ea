"""Text in expressions: as a constant, beside == and !=, and in the branches of `where`."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest

from pyqmap._expressions import parse
from pyqmap._tables.formulas import evaluated

COLUMNS = {"era": np.array(["B", "it's", "2023"], object), "run": np.array([1, 2, 3])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"2023"', "2023"),
        ("'a && `b` ^ \\n'", "a && `b` ^ \\n"),
        ("era == 'B'", [True, False, False]),
        ('"it\'s" != era && run > 1', [False, False, True]),
        ("(era == era) & (era != '')", [True, True, True]),
        ("where(run < 2, 'a', where(run < 3, 'bb', era))", ["a", "bb", "2023"]),
        ("where(run % 2 == 1 && run > 1, 'a', 'b')", ["b", "b", "a"]),
        ("where(run < 2, 'a', 'b') == 'a'", [True, False, False]),
        ("where(era == '2023', run, 0) + 1", [1, 1, 4]),
    ],
)
def test_meanings(text, expected):
    assert np.asarray(parse(text, "")(COLUMNS)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("era < 'B'", "text can only be compared by == or !="),
        ("'a' + 'b'", "text can only be compared"),
        ("where('a', 1, 2)", "text can only be compared"),
        ("abs(where(run, 'a', 'b'))", "text can only be compared"),
        ("era * 2", "'era' holds text"),
        ("era == 2023", "text beside numbers"),
        ("run == '1'", "text beside numbers"),
        ("where(run < 2, 'a', 0)", "text beside numbers"),
        ("era == 'B", "the quote is not closed"),
        ("era == 'a' 'b'", "two texts"),
        ("era == f'a'", "a syntax error"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text, "")(COLUMNS)


@pytest.mark.parametrize("text", ["'a'", "era", "where(run, era, era)"])
def test_a_selection_is_no_text(text):
    with pytest.raises(ValueError, match="text can only be compared"):
        parse(text, "", is_selection=True)(COLUMNS)


@pytest.mark.parametrize("library", [pa.array, ak.Array])
def test_lists_and_nulls_are_kept(library):
    def result(text, values):
        return ak.to_list(evaluated(parse(text, ""), [("", library(values))]))

    assert result("where(a < 2, 'x', '')", [[1, None], [], [3]]) == [["x", None], [], [""]]
    assert result("where(a < 2, 'x', 'y')", [None, 3]) == [None, "y"]
    assert result("a != 'x'", ["x", None, "y"]) == [False, None, True]
