"""The stretches of an input's range in which the samples have rows enough to follow a target."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.ranges.gaps import wide_gaps
from pyqmap._training.rows.sample import Floats


class Span(NamedTuple):
    """Rows lie from `low` to `high`. From `below` to `above`, no other rows are nearer."""

    below: float
    low: float
    high: float
    above: float


def dense_spans(columns: Sequence[Floats], atoms: Sequence[float]) -> list[Span]:
    """Those that all samples share, in order. None reaches an atom."""
    shared = [(-math.inf, math.inf)]
    for values in columns:
        pairs = ((max(a, c), min(b, d)) for a, b in shared for c, d in _stretches(np.sort(values)))
        shared = [(low, high) for low, high in pairs if low <= high]
    shared = sorted(shared + [(a, a) for a in atoms if not any(b <= a <= c for b, c in shared)])
    middles = [before[1] / 2 + after[0] / 2 for before, after in pairwise(shared)]
    limits = pairwise([-math.inf, *middles, math.inf])
    return [Span(below, *own, above) for own, (below, above) in zip(shared, limits, strict=False)]


def _stretches(ordered: Floats) -> list[tuple[float, float]]:
    """Between wide gaps, and without the last few rows of a continuous input at each end."""
    few = min(constants.OVERLAP_ROWS, int(constants.OVERLAP_SHARE * len(ordered)))
    starts = np.searchsorted(ordered, wide_gaps(ordered)[:, 1])
    starts = starts[(starts >= few) & (starts <= len(ordered) - few)]  # others lead to wild values
    found = []
    for piece in np.split(ordered, starts) if len(ordered) else []:
        is_whole = bool((piece == np.rint(piece)).all())
        least_rows = constants.ROWS_PER_VALUE if is_whole else constants.OVERLAP_ROWS
        is_discrete = len(np.unique(piece)) <= len(piece) / least_rows
        left_out = 0 if is_discrete else min(few, len(piece) // 4)
        found.append((float(piece[left_out]), float(piece[-1 - left_out])))
    return found
