"""Recognise a map's training rows later, in any order and among other rows.

Each row is hashed, and the smallest hashes are kept (a bottom-k sketch). They are a random sample
of the training rows, and any table's rows that hash as low are a random sample of that table.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEPT = 256
_MAX_REPEATS = 0.05  # rows that repeat more often than this also match other samples by chance
_MIN_MATCHES = 4
_PIECE = 1 << 16


def fingerprint(columns: Sequence[NDArray[Any]]) -> dict[str, str]:
    """What `share_seen` needs to know of a table, as JSON."""
    smallest, total = np.empty(0, np.uint64), 0
    for hashes in _hashes(columns):
        total += int(hashes.sum())
        if len(smallest) == _KEPT:
            hashes = hashes[hashes < smallest[-1]]
        smallest = np.sort(np.concatenate([smallest, hashes]))[:_KEPT]
    distinct = np.unique(smallest)
    telling = len(distinct) >= (1 - _MAX_REPEATS) * len(smallest)
    sketch = distinct.astype(">u8").tobytes().hex() if telling else ""
    return {"sum": f"{total % 2**64:016x}", "smallest": sketch}


def joint_fingerprint(prints: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """That of several tables together. An empty one has the sum 0."""
    sketches = [own["smallest"] for own in prints if int(own["sum"], 16)]
    hashes = {sketch[at : at + 16] for sketch in sketches for at in range(0, len(sketch), 16)}
    smallest = "".join(sorted(hashes)[:_KEPT]) if all(sketches) else ""
    total = sum(int(own["sum"], 16) for own in prints)
    return {"sum": f"{total % 2**64:016x}", "smallest": smallest}


def share_seen(columns: Sequence[NDArray[Any]], known: Mapping[str, str]) -> float:
    """An estimate of the share of these rows that were in the table behind `known`.

    Where that table's rows repeat, as purely discrete ones do, only the whole of it is recognised.
    """
    sketch = np.frombuffer(bytes.fromhex(known["smallest"]), ">u8").astype(np.uint64)
    ceiling, total, low = sketch.max(initial=0), 0, []
    for hashes in _hashes(columns):
        total += int(hashes.sum())
        low.append(hashes[hashes <= ceiling])
    if total % 2**64 == int(known["sum"], 16):
        return 1.0
    matches = np.isin(np.concatenate(low), sketch)
    return float(matches.mean()) if matches.sum() >= _MIN_MATCHES else 0.0


def _hashes(columns: Sequence[NDArray[Any]]) -> Iterator[NDArray[np.uint64]]:
    """Values count as float32, so a table is still recognised after a trip through a file."""
    for start in range(0, len(columns[0]), _PIECE):
        with np.errstate(over="ignore"):  # adding zero turns -0 into 0
            pieces = [c[start : start + _PIECE].astype(np.float32) + np.float32(0) for c in columns]
        yield _mixed([piece.view(np.uint32) for piece in pieces])


def row_hashes(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    """A hash of each row's exact values, whatever their types."""
    words = [(column.astype(np.float64) + 0.0).view(np.uint64) for column in columns]
    # A round number has all its bits at the top, from where a product would lose them.
    return _mixed([word ^ (word >> np.uint64(32)) for word in words])


def _mixed(words: Sequence[NDArray[np.unsignedinteger]]) -> NDArray[np.uint64]:
    state = np.ones(len(words[0]), np.uint64)
    for word in words:
        state ^= word
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            state *= np.uint64(multiplier)
            state ^= state >> np.uint64(29)
    return state
