"""The cells of a CSV file: from text to numbers, and text that must not become a formula."""

import re
from bisect import bisect_left

import pyarrow as pa
import pyarrow.compute as pc

Types = tuple[pa.DataType, ...]

# The types that a column may take, in order of preference.
NUMBERS: Types = (pa.float64(),)
INTEGERS: Types = (pa.int64(), pa.uint64())
ANYTHING: Types = (*INTEGERS, pa.float64(), pa.string())

_MISSING = pa.array(["", "na", "n/a", "#n/a", "null", "none"])
_BOOLEANS = pa.array(["false", "true"])
_CODE = r"^(0[0-9xX]|\+)"  # 007, 0x1F or +41, which a number would not give back
_LONG_INTEGER = r"^-?[0-9]{16,}$"  # which a float would round
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def converted(text: pa.Array, type: pa.DataType) -> pa.Array:
    """Raises `pyarrow.ArrowInvalid` unless each cell is of that type, or missing."""
    if type == pa.string():
        return text
    try:
        return text.cast(type)
    except pa.ArrowInvalid:
        lower = pc.utf8_lower(text)
        text = pc.if_else(pc.is_in(lower, _MISSING), None, text)
        return pc.coalesce(pc.index_in(lower, _BOOLEANS).cast(pa.string()), text).cast(type)


def narrowed(choices: Types, text: pa.Array) -> Types:
    """Those of `choices` that hold these cells with nothing lost. If none does, the first."""
    if pa.string() in choices:
        if _any(text, _CODE) or _any(text, "(?i)^(true|false)$"):
            return choices[-1:]
        if _any(text, _LONG_INTEGER):
            choices = tuple(type for type in choices if type != pa.float64())
    return tuple(type for type in choices if _fits(text, type)) or choices[:1]


def first_unfit(text: pa.Array, type: pa.DataType) -> int:
    return bisect_left(range(len(text)), True, key=lambda last: not _fits(text[: last + 1], type))


def remedy(cell: str, type: pa.DataType) -> str:
    if type in INTEGERS:
        return "a key needs integers of up to 64 bits, written as plain digits"
    if re.fullmatch(r"-?[\d.,\s']*\d", cell):
        return "write numbers with a decimal point and no thousands separator, as in 1234.5"
    return "write a plain number such as -1234.5, or leave the cell empty"


def inert(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    text = column.cast(pa.string())
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _fits(text: pa.Array, type: pa.DataType) -> bool:
    try:
        converted(text, type)
    except pa.ArrowInvalid:
        return False
    return True


def _any(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())
