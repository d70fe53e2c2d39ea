"""Cut the samples into slices of one condition: into ranges, or value by value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pyqmap._validation.checks.measures.bands import median, split_by_bin
from pyqmap._validation.checks.measures.labels import distinct_numbers, shortened
from pyqmap._validation.samples.bins import bins_of, common_values, equal_weight_ends, places_among
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData, Integers, WeightedTable
from pyqmap._weighted import Numbers, effective_rows

FEWEST_IN_SLICE = 20  # effective events; with fewer, the formula for the KS noise does not hold
MOST_SHOWN = 12  # slices of one condition, in a figure


@dataclass(frozen=True)
class Slicing:
    name: str
    bins: BeforeAfterData[Integers]  # each row's slice
    centres: Numbers  # where each slice is drawn
    labels: list[str]  # what each holds
    ticks: list[str] | None = None  # the value of each, unless they are ranges
    is_extra: bool = False  # whether the condition is also cut into ranges

    @property
    def size(self) -> int:
        return len(self.labels)

    def only(self, slices: Sequence[int]) -> "Slicing":
        """Some of the values, in order. The rows of the others get the bin after the last."""
        assert self.ticks is not None
        return replace(
            self,
            bins=self.bins.map(lambda bins: places_among(np.array(slices), bins)),
            centres=np.arange(len(slices), dtype=float),
            labels=[self.labels[index] for index in slices],
            ticks=[self.ticks[index] for index in slices],
        )


def slicings_of(
    samples: BeforeAfterData[WeightedTable], name: str, labels: Sequence[str] | None
) -> list[Slicing]:
    """A category, which has `labels`, is cut by value, and any other condition into ranges.

    Integers are cut both ways, since the faults of neighbouring modules cancel in a range.
    """
    columns = [samples.after.columns[name], samples.data.columns[name]]
    values = common_values(columns, FEWEST_IN_SLICE)
    if labels is not None:
        return [_by_value(samples, name, values, [shortened(labels[int(v)]) for v in values])]
    ranges = _in_ranges(samples, name)
    if len(values) <= ranges.size:
        return [ranges]
    by_value = _by_value(samples, name, values, [f"{value:.0f}" for value in values])
    return [ranges, replace(by_value, is_extra=True)]


def _by_value(
    samples: BeforeAfterData[WeightedTable], name: str, values: Numbers, ticks: list[str]
) -> Slicing:
    """A slice for each of `values`, and one for all others if the data has any."""
    bins = samples.map(lambda sample: places_among(values, sample.columns[name]))
    labels = [f"{name} = {tick}" for tick in ticks]
    if (bins.data == len(values)).any():
        labels, ticks = [*labels, f"rare values of {name}"], [*ticks, "(rare)"]
    return Slicing(name, bins, np.arange(len(labels), dtype=float), labels, ticks)


def _in_ranges(samples: BeforeAfterData[WeightedTable], name: str) -> Slicing:
    """3 to 10 slices, with equal weights of the data."""
    events = min(effective_rows(sample.weights) for sample in samples)
    n_wanted = int(np.clip(math.sqrt(events) / 15, 3, 10))
    lower_ends = equal_weight_ends(samples.data[name], n_wanted)
    bins = samples.map(lambda sample: bins_of(sample.columns[name], lower_ends))
    rows = spaced_rows(len(samples.data), PICTURE_ROWS)
    pieces = split_by_bin(samples.data[name].select(rows), bins.data[rows], len(lower_ends) + 1)
    ends = distinct_numbers(lower_ends)
    spans = [f"{low} ≤ {name} < {high}" for low, high in pairwise(ends)]
    labels = [f"{name} < {ends[0]}", *spans, f"{name} ≥ {ends[-1]}"] if ends else [name]
    for index, piece in enumerate(pieces):
        if len(piece.values) > 1 and np.ptp(piece.values) == 0:
            labels[index] = f"{name} = {piece.values[0]:g}"
    return Slicing(name, BeforeAfterData(*bins), np.array(list(map(median, pieces))), labels)
