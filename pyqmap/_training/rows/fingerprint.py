"""Recognise a map's training rows later, in any order and among other rows.

Each row is hashed, and the smallest hashes are kept (a bottom-k sketch). They are a random sample
of the training rows, and any table's rows that hash as low are a random sample of that table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.rows.hashes import Hashes, mixed

_KEPT = 256  # hashes. docs/file-format.md states this number and the next.
_MAX_REPEATS = 0.05  # rows that repeat more often than this also match other samples by chance
_MIN_MATCHES = 4
_ROUNDING = 1e-7  # The weighted mean of the hashes moves less if the weights are cast to float32.


@dataclass(frozen=True)
class Fingerprint:
    """The sum of a table's hashes, and the smallest ones. `+` gives that of two tables' rows."""

    total: int
    smallest: Hashes
    weighted: float  # the sum of the hashes, as numbers from -1 to 1, times the rows' weights
    weight: float  # the sum of the weights' sizes

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]], weights: NDArray[Any]) -> "Fingerprint":
        found = cls(0, np.empty(0, np.uint64), 0.0, 0.0)
        for rows, hashes in _hashes(columns):
            own = weights[rows].astype(np.float64)
            weighted = (own * (hashes / 2.0**63 - 1)).sum()
            found += cls(int(hashes.sum()), hashes, float(weighted), float(np.abs(own).sum()))
        return found

    def __add__(self, other: "Fingerprint") -> "Fingerprint":
        smallest = np.sort(np.append(self.smallest, other.smallest))[:_KEPT].copy()
        weights = self.weighted + other.weighted, self.weight + other.weight
        return Fingerprint((self.total + other.total) % 2**64, smallest, *weights)

    def as_json(self) -> dict[str, Any]:
        """What `share_seen` and `difference` need to know of the table."""
        distinct = np.unique(self.smallest)
        telling = len(distinct) >= (1 - _MAX_REPEATS) * len(self.smallest)
        sketch = distinct.astype(">u8").tobytes().hex() if telling else ""
        mean = round(self.weighted / self.weight, 9)  # so that the order of the rows does not show
        return {"sum": f"{self.total:016x}", "smallest": sketch, "weighted": mean}


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """Whether two tables differ in their "rows" or their "weights", other than by one factor."""
    if first["sum"] != second["sum"]:
        return "rows"
    if "weighted" not in first or "weighted" not in second:  # as before format 3
        return None
    return "weights" if abs(first["weighted"] - second["weighted"]) > _ROUNDING else None


def share_seen(columns: Sequence[NDArray[Any]], known: Mapping[str, Any]) -> float:
    """An estimate of the share of these rows that were in the table behind `known`.

    Where that table's rows repeat, as purely discrete ones do, only the whole of it is recognised.
    """
    sketch = np.frombuffer(bytes.fromhex(known["smallest"]), ">u8").astype(np.uint64)
    ceiling, total, low = sketch.max(initial=0), 0, []
    for _, hashes in _hashes(columns):
        total += int(hashes.sum())
        low.append(hashes[hashes <= ceiling])
    if total % 2**64 == int(known["sum"], 16):
        return 1.0
    matches = np.isin(np.concatenate(low), sketch)
    return float(matches.mean()) if matches.sum() >= _MIN_MATCHES else 0.0


def _hashes(columns: Sequence[NDArray[Any]]) -> Iterator[tuple[slice, Hashes]]:
    """The rows' hashes, in chunks. Values are rounded to float32 first, as a file may do."""
    for start in range(0, len(columns[0]), constants.CHUNK_ROWS):
        rows = slice(start, start + constants.CHUNK_ROWS)
        with np.errstate(over="ignore"):  # adding zero turns -0 into 0
            pieces = [column[rows].astype(np.float32) + np.float32(0) for column in columns]
        yield rows, mixed([piece.view(np.uint32) for piece in pieces])
