"""Find the values of an input that a map does not cover, and cut its borders where those begin."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyqmap._model import Border, Model
from pyqmap._model.limits import MAX_BORDERS, MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats

Stretch = tuple[float, float]  # the values above the first number, up to the second


class OutsideCoverage(NamedTuple):
    """Where one input is not covered."""

    borders: list[Border]  # the map's own, in pieces, and new ones; in order
    is_uncovered: list[bool]  # each border lies wholly outside the coverage, or wholly inside
    lacking: list[Stretch]  # around labels and whole numbers that no border holds; in order


def uncovered(model: Model, index: int, values: Floats) -> OutsideCoverage:
    """`values` are those of some simulated rows."""
    own = [border for border in model.borders if border.input == index]
    gaps, n_controls = model.covered[index].gaps, len(model.controls)
    lacking = []
    if index >= n_controls:
        gaps = _open_ends(model, index, gaps)
    elif model.controls[index].labels:
        return OutsideCoverage(own, [False] * len(own), _around_whole_numbers(gaps))
    free = [piece for gap in gaps for piece in _outside(gap, own)]
    if index < n_controls and (values == np.rint(values)).all():
        lacking = _around_whole_numbers([own for own in free if math.isfinite(own[1] - own[0])])
        # The last whole number may have a term of its own, which those beyond must not share.
        ends = [piece for piece in free if math.isinf(piece[1] - piece[0])]
        free = _around_whole_numbers(ends, 1 - constants.BORDER_STEP)
    # A map holds only so many borders. It takes hundreds of wide gaps to get there.
    room = (MAX_BORDERS - len(model.borders)) // (2 * len(model.inputs))
    met = [gap for gap in gaps if any(b.low < gap[1] and gap[0] < b.high for b in own)]
    met, free = (sorted(some, key=lambda gap: gap[0] - gap[1])[: room // 2] for some in (met, free))
    found = [piece for border in own for piece in _pieces(border, met)]
    found += [(border, True) for piece in free for border in _new_borders(index, piece, values)]
    found.sort(key=lambda pair: pair[0].low)
    return OutsideCoverage([border for border, _ in found], [flag for _, flag in found], lacking)


def _open_ends(model: Model, index: int, gaps: list[Stretch]) -> list[Stretch]:
    """Those beyond all of a target's values, at an end without an atom."""
    stage = model.stages[index - len(model.controls)]
    if stage.frame and stage.frame.transforms:  # its own value says nothing of its rank
        return []
    low, high = stage.bounds
    below = [gap for gap in gaps[:1] if gap[0] == -math.inf < gap[1] and low < gap[1] < high]
    above = [gap for gap in gaps[-1:] if gap[1] == math.inf > gap[0] and low < gap[0] < high]
    return ([] if stage.end_atoms[0] else below) + ([] if stage.end_atoms[1] else above)


def _around_whole_numbers(gaps: list[Stretch], margin: float = 0.5) -> list[Stretch]:
    """Of each gap that holds whole numbers, the part from the first to the last, with a margin."""
    hulls = [(low, high, np.floor(low) + 1, np.floor(high)) for low, high in gaps]
    return [
        (float(max(low, first - margin)), float(min(high, last + margin)))
        for low, high, first, last in hulls
        if first <= last
    ]


def _outside(gap: Stretch, borders: list[Border]) -> list[Stretch]:
    """The parts of a gap that lie in none of the borders."""
    starts = [-math.inf, *(border.high for border in borders)]
    ends = [*(border.low for border in borders), math.inf]
    pieces = ((max(gap[0], low), min(gap[1], high)) for low, high in zip(starts, ends, strict=True))
    return [(low, high) for low, high in pieces if low < high]


def _pieces(border: Border, gaps: list[Stretch]) -> list[tuple[Border, bool]]:
    """Together they act as the border does. Each comes with whether it lies in a gap."""
    cuts = {end for gap in gaps for end in gap if border.low < end < border.high}
    return [
        (replace(border, low=low, high=high), any(a <= low and high <= b for a, b in gaps))
        for low, high in pairwise([border.low, *sorted(cuts), border.high])
    ]


def _new_borders(index: int, gap: Stretch, values: Floats) -> list[Border]:
    """For a gap that has none: each value is read as the nearest one outside it."""
    (low, high), after = gap, math.nextafter(gap[1], math.inf)
    if math.isinf(low) and math.isinf(high):  # the samples have no value in common
        at = float(np.median(values))
        halves = [(low, at, at), (at, high, at)]
    else:
        middle = low / 2 + high / 2
        halves = [(low, middle, low), (middle, high, after)]
    return [
        Border(index, *own) for own in halves if own[0] < own[1] and abs(own[2]) <= MAX_MAGNITUDE
    ]
