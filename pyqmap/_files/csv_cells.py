"""The cells of a CSV file: from text to numbers, and text that must not become a formula."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

Types = tuple[pa.DataType, ...]

# The types that a column may take, in order of preference.
NUMBERS: Types = (pa.float64(),)
INTEGERS: Types = (pa.int64(), pa.uint64())
EXACT: Types = (pa.bool_(), *INTEGERS, *NUMBERS)
ANYTHING: Types = (*INTEGERS, pa.float64(), pa.string())

_MISSING = "", "na", "n/a", "#n/a", "null", "none"
_BOOLEANS = "false", "true"
_FEWEST_WORDS = 3
_FIRST_CELLS = 10  # among which a column of measurements nearly always has a `_FRACTION`
_FRACTION = re.compile("-?[0-9]+[.,][0-9]+([eE][+-]?[0-9]+)?")
_CODE = r"^(0[0-9xX]|\+)"  # 007, 0x1F or +41, which a number would not give back
_LONG_INTEGER = r"^-?[0-9]{16,}$"  # which a float would round
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-]([0-9][0-9.,]*|[.,][0-9]+|(?i:inf|infinity|nan))([eE][+-]?[0-9]+)? *$"
_GAPS = " '\u00a0\u202f\u2019"  # which set thousands apart in any country


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark."""
    groups = f"[{',' if mark == '.' else '.'}{_GAPS}]"
    whole = f"([1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+|[0-9]*)"
    return f"^[-+\u2212]?{whole}([{mark}][0-9]*)?([eE][+-]?[0-9]+)?$"


def is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and any(re.match(_number(m), cell.strip()) for m in ".,")


def could_be_number(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in ("nan", *_MISSING)


@dataclass
class CellKinds:
    """How many cells of each kind a column has, which tells labels from numbers with a mistake.

    One fraction settles it, so the count stops there.
    """

    integers: int = 0
    fractions: int = 0  # numbers of any other spelling
    words: int = 0
    signs: int = 0  # text without a letter, such as ? or 2023-07

    def count(self, text: pa.Array) -> None:
        if any(map(_FRACTION.fullmatch, text[:_FIRST_CELLS].to_pylist())):
            self.fractions += 1
        if self.fractions:
            return
        if _fits(text, pa.int64(), None):
            self.integers += len(text) - converted(text, pa.int64(), None).null_count
            return
        cells, counts = pc.value_counts(_bare(text)).flatten()
        for cell, count in zip(cells.to_pylist(), counts.to_pylist(), strict=True):
            if re.fullmatch("[-+]?[0-9]+|true|false", cell.lower()):
                self.integers += count
            elif is_number(cell):
                self.fractions += count
                return
            elif could_be_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
                continue
            elif any(map(str.isalpha, cell)):
                self.words += count
            else:
                self.signs += count

    @property
    def are_labels(self) -> bool:
        """2022 beside 2022EE is a label. A word or two among integers are units or slips."""
        if self.fractions:
            return False
        return self.words >= _FEWEST_WORDS if self.integers else self.words + self.signs > 0


def as_labels(text: pa.Array) -> pa.Array:
    """The cells as they are written. Only an empty one is missing, since NA may be a label."""
    return pc.if_else(pc.equal(text, ""), None, text)


def decimal_mark(columns: Sequence[pa.Array]) -> str | None:
    """The one that some number can only be read with. 1,234 and 1.234 can be read with either."""
    for size in 100, None:  # the first rows nearly always tell
        for text in columns:
            cells = _bare(text[:size])
            for cell in cells.filter(pc.match_substring_regex(cells, "[.,]")):
                marks = [mark for mark in ".," if re.fullmatch(_number(mark), cell.as_py())]
                if len(marks) == 1:
                    return marks[0]
    return None


def converted(text: pa.Array, type: pa.DataType, mark: str | None) -> pa.Array:
    """Raises `pyarrow.ArrowInvalid` unless each cell is of that type, or missing.

    Without a decimal mark, a point is one and a comma is refused.
    """
    if type == pa.string():
        return text
    if mark != "," or type in INTEGERS:
        with suppress(pa.ArrowInvalid):
            return text.cast(type)
    text = _bare(text)
    lower = pc.utf8_lower(text)
    if type not in INTEGERS:
        is_number = pc.match_substring_regex(text, _number(mark or "."))
        others = pc.replace_substring(text, ".", "?")  # such as "inf"; the other mark is refused
        text = pc.if_else(is_number, _with_point(text, mark), others)
    text = pc.if_else(pc.is_in(lower, pa.array(_MISSING)), None, text)
    return pc.coalesce(pc.index_in(lower, pa.array(_BOOLEANS)).cast(pa.string()), text).cast(type)


def as_digits(text: pa.Array, mark: str | None) -> pa.Array:
    """Cells such as 1001.0 or 1,001 as 1001, which is how a spreadsheet may write a key.

    Beyond 15 digits, such a number has been a float and may have lost some, so it is left as it is.
    """
    bare = _bare(text)
    if not _any(bare, f"[.,{_GAPS}]"):
        return text
    is_number = pc.match_substring_regex(bare, _number(mark or "."))
    whole = pc.replace_substring_regex(_with_point(bare, mark), r"\.0*$", "")
    is_integer = pc.match_substring_regex(whole, "^-?[0-9]{1,15}$")
    return pc.if_else(pc.and_(is_number, is_integer), whole, text)


def _with_point(text: pa.Array, mark: str | None) -> pa.Array:
    """Numbers without their thousands separators, and with a decimal point and a plain minus."""
    groups = {".": ",", ",": ".", None: ""}[mark] + _GAPS
    plain = pc.replace_substring_regex(text, f"[{groups}]", "")
    if mark == ",":
        plain = pc.replace_substring(plain, ",", ".")
    return pc.replace_substring(plain, "\u2212", "-")


def _bare(text: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.utf8_trim_whitespace(text), '"')


def narrowed(choices: Types, text: pa.Array, mark: str | None) -> Types:
    """Those of `choices` that hold these cells with nothing lost, or else the one to fail with."""
    if pa.bool_() in choices and _any(text, "[0-9]"):  # 0 and 1 are integers
        choices = tuple(type for type in choices if type != pa.bool_())
    if pa.string() in choices:
        bare = _bare(text)
        if _any(bare, _CODE) or _any(bare, "(?i)^(true|false)$"):
            return choices[-1:]
        if _any(bare, _LONG_INTEGER):
            choices = tuple(type for type in choices if type != pa.float64())
    return tuple(type for type in choices if _fits(text, type, mark)) or _widest(choices)


def _widest(choices: Types) -> Types:
    return NUMBERS if pa.float64() in choices else choices[:1]


def first_unfit(text: pa.Array, type: pa.DataType, mark: str | None) -> int:
    return bisect_left(range(len(text)), True, key=lambda i: not _fits(text[: i + 1], type, mark))


def remedy(cell: str, type: pa.DataType, mark: str | None) -> str:
    if type in INTEGERS:
        return "a key needs integers of up to 64 bits, written as plain digits"
    if not is_number(cell):
        return "write a plain number such as -1234.5, or leave the cell empty"
    if mark is None:
        return "no number shows whether its comma is a decimal one; write it with a point, or none"
    return f"other numbers have a decimal {'point' if mark == '.' else 'comma'}; use one for all"


def inert(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    text = column.cast(pa.string())
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _fits(text: pa.Array, type: pa.DataType, mark: str | None) -> bool:
    try:
        converted(text, type, mark)
    except pa.ArrowInvalid:
        return False
    return True


def _any(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())
