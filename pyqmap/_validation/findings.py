"""What a closure test found. These are summaries, and hold no events."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pyqmap._validation.binning import Axis
from pyqmap._validation.efficiencies import Efficiency
from pyqmap._validation.orderings import Ordering
from pyqmap._validation.statistics import Floats, Sums, Three, bin_sums
from pyqmap._validation.tails import TailCut, Tails
from pyqmap._validation.verdicts import Check
from pyqmap._weighted import Weighted

BAND = (0.16, 0.5, 0.84)  # the quantiles that profiles follow


@dataclass(frozen=True)
class Histogram:
    axis: Axis
    sums: Three[Sums]
    replicas: list[Floats] = field(default_factory=list)  # the corrected shares after each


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
    tails: Tails

    def add_replica(self, column: Weighted) -> None:
        if not column.weights.sum() > 0:
            return
        axis = self.histogram.axis
        sums = bin_sums(axis.bins(column.values), column.weights, axis.size)
        self.histogram.replicas.append(sums.shares()[0])
        for cut, share in self.tails:
            share.add_replica(cut.count(column))

    @property
    def all_tails(self) -> list[tuple[TailCut, Efficiency, bool]]:
        """The flag says whether a tail is taken at fixed conditions."""
        return [(*tail, False) for tail in self.tails]

    @property
    def checks(self) -> list[Check | Efficiency]:
        return [self.check, *(share for _, share, _ in self.all_tails)]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def has_power(self) -> bool:
        return any(check.has_power for check in self.checks)


@dataclass(frozen=True)
class TargetFindings(Quantity):
    atoms: tuple[float, ...]
    conditional_tails: Tails  # of the events' levels in the data's fitted distribution
    profiles: list[Profile]
    levels: Check  # of the fitted CDF, over all events
    flatness: dict[str, Flatness]  # for each side
    shifts: Shifts
    spike: tuple[float, float] | None  # a value and its share of the data, which the map smears

    @property
    def slices(self) -> list[tuple[str, Check]]:
        slices = [("all events", self.levels)]
        for profile in self.profiles:
            slices += [(s, c) for s, c in zip(profile.labels, profile.checks, strict=True) if c]
        return slices

    @property
    def worst_slice(self) -> tuple[str, Check]:
        """The slice that comes nearest to its limit, or goes farthest beyond it."""
        return max(self.slices, key=lambda item: item[1].after / item[1].limit)

    @property
    def all_tails(self) -> list[tuple[TailCut, Efficiency, bool]]:
        return [*super().all_tails, *((*tail, True) for tail in self.conditional_tails)]

    @property
    def checks(self) -> list[Check | Efficiency]:
        return [*super().checks, *(check for _, check in self.slices)]


@dataclass(frozen=True)
class RowCounts:
    """One table's rows."""

    table_rows: int  # the events, as given
    is_jagged: bool  # whether the other counts are of objects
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
    cuts: dict[str, Efficiency]
    by_event: list[str]  # the cuts and derived quantities that are not of each object
    orderings: list[Ordering]
    rounded: dict[str, str]  # the precision of each column that was rounded for the comparison
    spread: list[str]  # the simulated targets that were spread within theirs
    checked_shares: Mapping[str, float]  # of each side's rows; less than 1 if they are too many
    about: dict[str, str]  # what is compared, and when

    @property
    def inputs(self) -> list[str]:
        return [quantity.name for quantity in (*self.controls, *self.targets)]

    @property
    def quantities(self) -> list[Quantity]:
        """The columns that get a verdict."""
        return [*self.targets, *self.derived]

    @property
    def passed(self) -> bool:
        cuts = all(cut.passed for cut in self.cuts.values())
        return cuts and self.classifier.passed and all(q.passed for q in self.quantities)

    @property
    def correlation_differences(self) -> tuple[Floats, Floats]:
        """Simulation minus data, before and after, with a row for each target."""
        before, after, data = (np.asarray(m[len(self.controls) :]) for m in self.correlations)
        return before - data, after - data
