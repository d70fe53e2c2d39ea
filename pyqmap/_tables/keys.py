"""Find keys that repeat, at a small part of the cost of mapping their events."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Column
from pyqmap._seeds import generator

FEWEST_CHECKED = 100  # rows. A call on one event's objects has no time for the check.

_FIRST_ROWS = 512
_PIECE = 1 << 17
_ODD = np.uint64(0x9E3779B97F4A7C15)


def keys_repeat(keys: Sequence[Column], missing: Sequence[Column] = ()) -> bool:
    """Whether two rows agree in all parts of the key, leaving out those where a part is `missing`.

    It looks at the first rows, and at 8 √n random ones of all n. If each key is there twice,
    however far apart, those hold about 32 pairs. A few repeats among many keys may be overlooked.
    """
    if not keys or len(keys[0]) < FEWEST_CHECKED:
        return False
    rows = _rows_to_check(len(keys[0]))
    first, *others = (taken(key, rows).astype(np.uint64) for key in keys)
    for part in others:
        first = first * _ODD + part
        first ^= first >> np.uint64(29)
    if missing:
        first = first[~np.logical_or.reduce([taken(mask, rows) for mask in missing])]
    first.sort()
    return bool((first[1:] == first[:-1]).any())


def words_on_repeats(names: Sequence[str]) -> str:
    key = f"the key ({', '.join(dict.fromkeys(names))})" if names else "the key that you gave"
    return (
        f"{key} repeats, and rows with one key share their "
        "draws for atoms and steps; add to `key` what tells them apart, such as the event number, "
        "or an object's index in its event"
    )


def taken(column: Column, rows: NDArray[np.int64]) -> NDArray[Any]:
    """A column's values in some rows, which are in increasing order."""
    if isinstance(column, np.ndarray):  # whose `take` would copy all of it, if it has strides
        return column[rows]
    if hasattr(column, "take"):
        return column.take(rows)  # type: ignore[no-any-return]
    starts = range(0, len(column), _PIECE)
    groups = np.split(rows, rows.searchsorted(starts[1:]))
    pairs = zip(starts, groups, strict=True)
    return np.concatenate([column[start : start + _PIECE][own - start] for start, own in pairs])


@lru_cache(maxsize=16)
def _rows_to_check(size: int) -> NDArray[np.int64]:
    count = 8 * math.isqrt(size)
    if size <= _FIRST_ROWS + count:
        return np.arange(size)
    return np.union1d(np.arange(_FIRST_ROWS), generator(size).integers(size, size=count))
