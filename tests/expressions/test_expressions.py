"""Expressions give NumPy's results, in both spellings, and run nothing else."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyqmap._expressions import parse
from pyqmap._files.source import Source
from pyqmap._jobs.inputs import Definitions, InputReader

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(1.5, 30)
EVENTS = {"rho": RNG.uniform(0, 4, 30), "n": RNG.integers(-3, 4, 30)}
OBJECTS = {name: RNG.normal(0, 2, COUNTS.sum()).astype("f4") for name in ("Jet.PT", "lambda")}
FLAT = {name: np.repeat(values, COUNTS) for name, values in EVENTS.items()} | OBJECTS
LISTS = {n: ak.to_arrow(ak.unflatten(v, COUNTS), extensionarray=False) for n, v in OBJECTS.items()}

# A formula is its text for NumPy, its text for ROOT, and Python source that computes it.
NUMBERS = {
    "({} + {})": "({}+{})",
    "({} - {})": "({} - {})",
    "({} * {})": "({}*{})",
    "np.divide({}, {})": "({}/{})",
    "(-{})": "(- {})",
    "np.abs({})": "TMath::Abs({})",
    "np.cosh({})": "std::cosh({})",
    "np.log({})": "log({})",
    "np.sqrt({})": "TMath::Sqrt({})",
    "np.minimum({}, {})": "min({}, {})",
    "np.maximum({}, {})": "TMath::Max({},{})",
}
TESTS = {f"({{}} {sign} {{}})": f"({{}}{sign}{{}})" for sign in ("<", "<=", ">", ">=", "==", "!=")}
LOGIC = {"({} & {})": "({} && {})", "({} | {})": "({}||{})", "(~{})": "!{}"}


def combined(forms, operands):
    def formula(form, first, second):
        texts = form.replace("np.divide({}, {})", "({} / {})"), forms[form], form
        return tuple(map(str.format, texts, first, second))

    return st.builds(formula, st.sampled_from(sorted(forms)), operands[0], operands[1])


NAMES = st.sampled_from([(name, name, f"t[{name!r}]") for name in FLAT])
CONSTANTS = st.sampled_from([(text,) * 3 for text in ("2", "0.5", "1e-1", "3.")])
VALUES = st.recursive(NAMES, lambda own: combined(NUMBERS, (own, own | CONSTANTS)), max_leaves=6)
FLAGS = st.recursive(
    combined(TESTS, (VALUES, VALUES | CONSTANTS)),
    lambda own: combined(LOGIC, (own, own)),
    max_leaves=4,
)
CHOICES = st.builds(
    lambda *parts: tuple(
        map(str.format, ["where({}, {}, {})"] * 2 + ["np.where({}, {}, {})"], *parts)
    ),
    FLAGS,
    VALUES,
    VALUES,
)


class Table(Source):
    location = "the table"

    def __init__(self, columns):
        self.names = list(columns)

    def _batches(self, wanted):
        raise NotImplementedError


def evaluated(text, columns):
    reader = InputReader(Table(columns), Definitions([], {}))
    return reader.values(reader.expression(text, "here"), pa.table(columns))[1]


@settings(max_examples=150)
@given(VALUES | FLAGS | CHOICES)
def test_results_are_numpys(formula):
    *texts, source = formula
    with np.errstate(all="ignore"):
        expected = eval(source, {"np": np, "t": FLAT})
    for text in texts:
        assert_array_equal(np.asarray(evaluated(text, FLAT)), expected, strict=True)
        found = evaluated(text, EVENTS | LISTS)
        if any(name in text for name in OBJECTS):
            assert ak.num(ak.from_arrow(found)).tolist() == COUNTS.tolist()
            found = ak.flatten(ak.from_arrow(found)).to_numpy()
        else:
            found = np.repeat(np.asarray(found), COUNTS)
        assert_array_equal(np.asarray(found), expected, strict=True)


SMALL = {"k": np.array([0, 3, 200], np.uint8), "ok": np.array([True, True, False])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k - 1", [-1, 2, 199]),
        ("k * k", [0, 9, 40_000]),
        ("ok + (k > 1)", [1, 2, 1]),
        ("sqrt(k)", np.sqrt([0, 3, 200])),
        ("where(ok, k, -1)", [0, 3, -1]),
        ("~(ok * 1.0)", [False, False, True]),
        ("k / 2", [0, 1.5, 100]),
        ("2 ** -1 * k", [0, 1.5, 100]),
        ("(k & 2) == 2", [False, True, False]),
        ("!k", [True, False, False]),
        ("!k == ok", [True, False, True]),
        ("k > 1 && k < 9 || !ok", [False, True, True]),
        ("1 < k < 9", [False, True, False]),
        ("not ok or k == 007 - 4", [False, True, True]),
        ("-k ** 2", [0, -9, -40_000]),
        ("`k` % 2 != 0", [False, True, False]),
    ],
)
def test_nothing_wraps_around_and_precedence_is_the_usual_one(text, expected):
    assert_array_equal(parse(text, "here")(SMALL), expected)


def test_a_null_stays_one():
    flat = {"k": [1, None, 4], "ok": [True, False, None]}
    assert evaluated("where(k != 4, 7, 3)", flat).to_pylist() == [7, None, 3]
    assert evaluated("~ok & ((k & 1) == 1)", flat).to_pylist() == [False, None, None]
    lists = pa.array([[1.0, None], None, [3.0]])
    assert evaluated("2 * a + b", {"a": lists, "b": [1, 2, None]}).to_pylist() == [
        [3, None],
        None,
        [None],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k ^ 2", r"at '\^' \(character 3\): write \*\*"),
        ("k > 1 & k < 9", "needs brackets"),
        ("(k > 1) | k < 9", "needs brackets"),
        ("k & 2 == 2", "needs brackets"),
        ("k > 1 == true", "needs brackets"),
        ("k * 1e16 % 2", "lost its last digits"),
        ("k = 1", "write =="),
        ("k +", "ends too early"),
        ("(k", r"character 1\): a syntax error"),
        ("k k", "a syntax error"),
        ("", "is empty"),
        ("__import__('os')", "no such function"),
        ("exec(k)", "no such function"),
        ("k.__class__()", "no such function"),
        ("abs(k)(k)", "cannot hold this"),
        ("abs(*k)", "cannot hold this"),
        ("abs(**k)", "cannot hold this"),
        ("k[0]", "cannot hold this"),
        ("k, k", "cannot hold this"),
        ("min(k)", "takes 2 argument"),
        ("-" * 500 + "k", "more than 100 deep"),
        ("(" * 900 + "k" + ")" * 900, "more than 100 deep"),
        ("k+" * 10**6, "the limit is 2,000"),
        ("k * 0.5 & 1", "need booleans or whole numbers"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_place(text, message):
    with pytest.raises(ValueError, match=f"^--select .*{message}"):
        parse(text, "--select")(SMALL)
