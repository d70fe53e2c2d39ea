"""What a closure test found. These are summaries: a report keeps no events."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from pyqmap._validation.binning import Axis
from pyqmap._validation.statistics import Floats, Sums

T = TypeVar("T")

BAND = (0.16, 0.5, 0.84)  # the quantiles that profiles follow


class Three(NamedTuple, Generic[T]):
    """Something of the simulation before and after the correction, and of the data."""

    before: T
    after: T
    data: T


class Check(NamedTuple):
    """A measure of the difference from the data, and the most that it may be."""

    before: float
    after: float
    noise: float  # what chance alone exceeds one time in twenty
    limit: float

    @property
    def passed(self) -> bool:
        return self.after <= self.limit


@dataclass(frozen=True)
class Histogram:
    axis: Axis
    sums: Three[Sums]


@dataclass(frozen=True)
class Profile:
    """A target in slices of one of its conditions: a control, or an earlier target."""

    condition: str
    centres: Floats  # (slices,): the condition's median
    labels: list[str]  # what each slice holds
    bands: Three[Floats]  # (slices, 3): the quantiles at BAND, off any atom
    errors: Three[Floats]  # of those
    atom_shares: Three[Floats] | None  # (slices, 2): the share and its error
    checks: list[Check | None]  # None where a sample has too few events


@dataclass(frozen=True)
class Shifts:
    """The correction of the events that are off any atom before and after it."""

    median: float
    median_size: float
    centres: Floats  # (slices,): of the uncorrected value
    bands: Floats  # (slices, 3)
    onto_atom: float  # shares of all events
    off_atom: float


@dataclass(frozen=True)
class TailShares:
    """How many events lie beyond far quantiles of the data's fitted distribution."""

    nominal: Floats  # (cuts,): the shares that the fit expects
    found: Three[Floats]  # (low or high end, the share or its error, cuts)


@dataclass(frozen=True)
class Flatness:
    """One sample's places in its own side's fitted distribution, which should be uniform."""

    sums: Sums  # in bins between the alphas
    gap: float  # the largest difference between an alpha and the share of events below it
    neighbours: float  # the correlation between one row and the next


@dataclass(frozen=True)
class Quantity:
    """A column compared as a whole."""

    name: str
    check: Check
    histogram: Histogram

    @property
    def passed(self) -> bool:
        return self.check.passed


@dataclass(frozen=True)
class TargetFindings(Quantity):
    atoms: tuple[float, ...]
    tails: TailShares
    profiles: list[Profile]
    levels: Check  # of the fitted CDF, over all events
    flatness: dict[str, Flatness]  # for each side
    shifts: Shifts
    spike: tuple[float, float] | None  # a value and its share of the data, which the map smears

    @property
    def worst_slice(self) -> tuple[str, Check]:
        """The slice that comes nearest to its limit, or goes farthest beyond it."""
        slices = [("all events", self.levels)]
        for profile in self.profiles:
            slices += [(s, c) for s, c in zip(profile.labels, profile.checks, strict=True) if c]
        return max(slices, key=lambda item: item[1].after / item[1].limit)

    @property
    def passed(self) -> bool:
        return self.check.passed and self.worst_slice[1].passed


@dataclass(frozen=True)
class RowCounts:
    """One table's rows."""

    used: int
    dropped: int  # for a value that is not finite
    effective: float  # after the reweighting
    uncovered: float  # the share of the weight in regions that the other sample barely reaches
    out_of_range: int | None  # None if the map has no ranges
    out_of_range_by_control: dict[str, int]
    trained_on: float | None  # the share that the map was fitted on; None if it cannot tell


@dataclass(frozen=True)
class Findings:
    inverted: bool
    alphas: tuple[float, ...]
    ranges: dict[str, tuple[float, float]] | None
    targets: list[TargetFindings]
    derived: list[Quantity]
    controls: list[Quantity]  # before and after the reweighting
    correlations: Three[Floats]  # between the inputs
    classifier: Check
    events: dict[str, RowCounts]

    @property
    def inputs(self) -> list[str]:
        return [quantity.name for quantity in (*self.controls, *self.targets)]

    @property
    def quantities(self) -> list[Quantity]:
        """The columns that get a verdict."""
        return [*self.targets, *self.derived]

    @property
    def passed(self) -> bool:
        return self.classifier.passed and all(quantity.passed for quantity in self.quantities)

    @property
    def correlation_differences(self) -> tuple[Floats, Floats]:
        """Simulation minus data, before and after, with a row for each target."""
        before, after, data = (np.asarray(m[len(self.controls) :]) for m in self.correlations)
        return before - data, after - data
