"""An expression means one thing, whatever the file's format and whoever's spelling it is in."""

import json
import math
import operator

import numpy as np
import pandas as pd
import pytest
from cli_support import read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyqmap
from pyqmap._demo.photons import photons
from pyqmap._expressions import parse, truth

ROWS = np.arange(12)
A, B = ROWS % 2 == 0, ROWS % 3 == 0
LOGIC = st.recursive(
    st.sampled_from(["a", "b", "(k > 4)"]),
    lambda own: (
        st.builds("(~{})".format, own)
        | st.builds("({} {} {})".format, own, st.sampled_from("&|"), own)
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(LOGIC, st.sampled_from(["?", "u1", "i4", "u8", "f8"]), st.sampled_from(["?", "i1", "f4"]))
def test_booleans_mean_the_same_in_any_type(text, first, second):
    expected = eval(text, {"a": A, "b": B, "k": ROWS})
    found = parse(text, "here")({"a": A.astype(first), "b": B.astype(second), "k": ROWS})
    assert_array_equal(found, expected)


@pytest.mark.parametrize("text", ["~k & 4", "k & ~4", "(~k >> 1) & 1", "7 & (~k | 1)", "k & ~k"])
@pytest.mark.parametrize("rows", [ROWS, ROWS[:2]], ids=["bits", "only 0 and 1"])
def test_masked_bits_are_inverted_whatever_their_values(text, rows):
    for type in "u1", "i8", "f8":
        assert_array_equal(parse(text, "here")({"k": rows.astype(type)}), eval(text, {"k": rows}))


@st.composite
def integer_columns(draw):
    type = draw(st.sampled_from(["u1", "i2", "i4", "u4", "i8", "u8"]))
    low, high = int(np.iinfo(type).min), int(np.iinfo(type).max)
    values = st.integers(low, high) | st.sampled_from([low, high, high - 1, high // 2 + 2, 3])
    return np.array(draw(st.lists(values.filter(bool), min_size=3, max_size=3)), type)


OPERATIONS = {
    **{"a + b": operator.add, "a - b": operator.sub, "a * b": operator.mul},
    **{"a // b": operator.floordiv, "mod(a, b)": operator.mod, "a & b": operator.and_},
    **{"a | b": operator.or_, "a == b": operator.eq, "a < b": operator.lt},
    **{"min(a, b)": min, "where(a > b, a, b)": max},
    "fmod(a, b)": lambda a, b: (abs(a) % abs(b)) * (1 if a > 0 else -1),
    "-abs(a) + (b >> 3)": lambda a, b: -abs(a) + (b >> 3),
    "a == b * 1.0": lambda a, b: a == float(b),
}


@settings(max_examples=400)
@given(st.sampled_from(sorted(OPERATIONS)), integer_columns(), integer_columns())
def test_integers_are_exact_or_refused(text, a, b):
    expected = list(map(OPERATIONS[text], a.tolist(), b.tolist()))
    try:
        found = parse(text, "here")({"a": a, "b": b}).tolist()
    except ValueError as error:
        found = str(error)
    if isinstance(found, str):
        assert "does not fit 64 bits" in found
        assert max(map(abs, expected + a.tolist())) >= 2**63
    else:
        assert found == expected


COLUMNS = {
    "q": np.array([-3, -2, 0, 5]),
    "x": np.array([0.1, 0.05, 2.5, 7.75], "f4"),
    "w": np.array([0.5, 1, 2, 1]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q % 2 == 0 && true", [0, 1, 1, 0]),  # where both agree
        ("abs(q) % 2 == 1 && true", [1, 0, 0, 1]),
        ("(q % 2 == 1) & (x > 0)", [1, 0, 0, 1]),  # NumPy's spelling
        ("x % 2", np.mod(COLUMNS["x"], 2)),  # a definition in either spelling
        ("mod(q, 2) == 1 && true", [1, 0, 0, 1]),
        ("fmod(trunc(x), 5) == 2 && true", [0, 0, 1, 1]),
        ("fmod(q, 2)", [math.fmod(q, 2) for q in COLUMNS["q"]]),
        ("x > 0.1 && true", [1, 0, 1, 1]),  # ROOT compares in double precision
        ("TMath::Abs(x) <= 0.1", [0, 1, 0, 0]),
        ("x > 0.1", [0, 0, 1, 1]),
        ("TMath::Max(2 * x, 0) > 0.2", [1, 0, 1, 1]),
        ("mod(7, q)", [-2, -1, math.nan, 2]),
        ("7 // q", [-3, -4, math.inf, 1]),
        ("mod(q + 2**63 + 3, abs(q))", [2, 1, math.nan, 1]),
        ("x == 2.5 && true", [0, 0, 1, 0]),
        ("q + 2**60 == 2**60 + 5", [0, 0, 0, 1]),
    ],
)
def test_each_spelling_gives_its_own_rows(text, expected):
    assert_array_equal(parse(text, "here")(COLUMNS), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x > 0 && q % 2 == 1", r"write fmod\(trunc\(a\), b\)"),
        ("TMath::Abs(x) % 5 == 2", "ROOT and NumPy give other results"),
        ("1 < x < 3 && q", "no range in ROOT"),
        ("x == 0.1 || q", "never equals this number"),
        ("~q", "~ needs booleans"),
        ("q << 64", "0 to 63 bits"),
        ("w * (x > 1)", "it gives 2, so it is a weight times a cut"),
        ("(x < 1) * w + (x > 5)", "weight times a cut"),
        ("max(w * (x > 1), 0)", "weight times a cut"),
        ("(x < 1) / w", "weight times a cut"),
        ("where(x < 1, w, 0)", "weight times a cut"),
    ],
)
def test_what_would_differ_or_be_lost_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text, "here", is_selection=True)(COLUMNS)


@pytest.mark.parametrize("text", ["q % 2 == 1", "(q % 2 == 1) * (x > 0)"])
def test_a_test_in_either_spelling_warns_where_they_differ(text):
    with pytest.warns(UserWarning, match="is read as NumPy reads it"):
        assert_array_equal(parse(text, "here")(COLUMNS), [1, 0, 0, 1])


@pytest.mark.parametrize(
    "text", ["(x > 1) * (q > 0)", "q & 4", "w * x > 6", "(w == 1) * (q + 2) / 7"]
)
def test_a_product_of_tests_is_a_selection(text):
    assert_array_equal(truth(parse(text, "here", is_selection=True)(COLUMNS))[2:], [0, 1])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "in.root"])
@pytest.mark.parametrize(
    "text",
    [
        "~(a | b)",
        "~bit | b",
        "~(a & (pt > 50))",
        "long % n == 0",
        f"long == {2**60 + 71}",
        "(huge - long) % 5 == n",
        "late > 50.25",
        "(n - 1) & ~a",
    ],
)
def test_every_format_gives_the_rows_of_pythons_own_numbers(shell, name, text):
    rows = np.arange(90)
    table = photons("sim", 90) | {"a": rows % 2 == 0, "b": rows % 3 == 0, "n": np.full(90, 3, "i4")}
    table |= {"bit": (rows % 4 == 0).astype("u1"), "long": 2**60 + rows.astype("u8")}
    table |= {"huge": (2**60 + rows.astype("u8")) * np.uint64(14), "late": rows + (rows > 80) / 2}
    write(name, table)
    if name == "in.csv":  # whose early cells of `late` then look like integers
        pd.read_csv(name, dtype=str).replace(r"\.0$", "", regex=True).to_csv(name, index=False)
    exact = {n: own.astype(object) if own.dtype.kind in "iu" else own for n, own in table.items()}
    expected = eval(text, exact | {"bit": table["bit"] == 1}).astype(bool)
    assert shell(f"apply m.qmap {name} -o out.parquet --keep width --select '{text}'").status == 0
    found = read("out.parquet")
    assert_array_equal(np.not_equal(found["width"], found["width_corrected"]), expected)


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_cut_leaves_out_the_rows_where_a_column_is_null(shell, name):
    table, flag = pd.DataFrame(photons("sim", 900)), np.arange(900) % 3
    table["flag"] = pd.Series(flag, dtype="Int64").mask(flag == 2)
    getattr(table, f"to_{name[3:]}")(name, index=False)
    cuts = "--cut 'a=flag != 1' --cut 'b=!flag' --cut 'c=(flag & 1) == 0'"
    metrics = json.loads(shell.ok(f"closure m.qmap {name} {name} --json {cuts}"))
    assert [cut["data"] for cut in metrics["cuts"].values()] == pytest.approx([0.5] * 3)


def test_a_long_integer_is_exact_under_an_inputs_name(shell):
    write("in.csv", photons("sim", 90) | {"long": 2**60 + np.arange(90)})
    job = pyqmap.Job(
        sim="in.csv", data="in.csv", x="e", y="width", column={"e": "long"}, select="e % 2"
    )
    assert job.tables()[0]["e"].tolist() == [2**60 + n for n in range(1, 90, 2)]
