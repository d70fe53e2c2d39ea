"""Each target and derived quantity against the data: as a whole, in its tails, and in slices."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from pyqmap._model import Stage, on_atoms
from pyqmap._validation.checks.base import (
    Check,
    SummaryRow,
    Verdict,
    combined,
    discrepancy_metrics,
    efficiency_metrics,
    json_number,
    verdict_metrics,
)
from pyqmap._validation.checks.measures.efficiency import Efficiency
from pyqmap._validation.checks.measures.flatness import flatness_of
from pyqmap._validation.checks.measures.histogram import Histogram
from pyqmap._validation.checks.measures.limits import Discrepancy, VerdictWord, whole_ks
from pyqmap._validation.checks.measures.shifts import shifts_of
from pyqmap._validation.checks.measures.slices import compare_in_slices
from pyqmap._validation.checks.measures.slicing import Slicing, slicings_of
from pyqmap._validation.checks.measures.tails import TailShare, tail_shares
from pyqmap._validation.samples.comparison import Comparison, ReplicaSample
from pyqmap._validation.samples.levels import levels
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers, Weighted

# Seeds of the random levels of events on atoms and grids. Each sample needs its own.
_SEEDS = BeforeAfterData(0, 1, 2)
_SEED_OF_SIM_SIDE = 3
# One value of the data is worth a note if it holds this share of the events, and this many.
_SPIKE_SHARE, _SPIKE_EVENTS = 0.005, 20

Found = TypeVar("Found", Discrepancy, Efficiency)


class ColumnsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        n_judged = len(comparison.qmap.targets) + len(comparison.derived)
        self.derived: list[ComparedColumn] = []
        self.by_event: list[str] = []  # the derived quantities that took whole events' weights
        for name, function in comparison.derived.items():
            columns = comparison.evaluator.on_all(function)
            self.derived.append(ComparedColumn(name, columns, n_judged))
            if comparison.evaluator.is_by_event(function):
                self.by_event.append(name)
        self.targets = _compare_targets(comparison, n_judged)

    @property
    def judged(self) -> list["ComparedColumn"]:
        return [*self.targets, *self.derived]

    def add_replica(self, replica: ReplicaSample) -> None:
        comparison, after = replica.comparison, replica.after
        # The map's own seed, so that the replicas' spread has nothing of the random levels.
        in_data = levels(comparison.qmap, after, "data", _SEEDS.after)
        for target in self.targets:
            target.add_replica(after[target.name])
            for tail in target.conditional_tails:
                tail.add_replica(Weighted(in_data[target.name], after.weights))
        for column in self.derived:
            column.add_replica(replica.evaluate(comparison.derived[column.name]))

    def verdicts(self) -> list[Verdict]:
        return [column.verdict() for column in self.judged]

    def metrics(self) -> dict[str, Any]:
        return {column.name: column.metrics() for column in self.judged}


class ComparedColumn:
    """A column's KS distance, histogram and tails. The report has `n_judged` such columns."""

    def __init__(
        self,
        name: str,
        columns: BeforeAfterData[Weighted],
        n_judged: int,
        atoms: Sequence[float] = (),
    ) -> None:
        self.name, self.atoms = name, atoms
        self.ks = whole_ks(columns)
        self.histogram = Histogram(columns, atoms)
        self.tails = tail_shares(columns, n_judged, atoms)
        self.slices: list[tuple[str, Discrepancy]] = []  # by label; only a target has any

    def add_replica(self, column: Weighted) -> None:
        if column.weights.sum() > 0:  # a replica may leave a derived quantity without values
            self.histogram.add_replica(column)
            for tail in self.tails:
                tail.add_replica(column)

    @property
    def all_tails(self) -> list[TailShare]:
        return self.tails

    @property
    def tails_verdict(self) -> VerdictWord:
        return combined(tail.efficiency.verdict for tail in self.all_tails)

    def verdict(self) -> Verdict:
        tails = [(tail.words, tail.efficiency) for tail in self.all_tails]
        rows = [
            SummaryRow.of_discrepancy("KS distance", "", self.ks),
            *_rows_for("slice", self.slices, SummaryRow.of_discrepancy),
            *_rows_for("tail", tails, SummaryRow.of_efficiency),
        ]
        has_power = (
            self.ks.has_power
            or any(ks.has_power for _, ks in self.slices)
            or any(tail.efficiency.has_power for tail in self.all_tails)
        )
        return Verdict(self.name, self.name, rows, has_power)

    def metrics(self) -> dict[str, Any]:
        return {
            **discrepancy_metrics("ks", self.ks),
            "ks_verdict": self.ks.verdict,
            **verdict_metrics(self.verdict()),
            "tails": _tail_metrics(self.tails),
        }


class ComparedTarget(ComparedColumn):
    """A target is also compared at fixed conditions, by its levels in the fitted CDFs."""

    def __init__(
        self,
        comparison: Comparison,
        stage: Stage,
        in_data: BeforeAfterData[Mapping[str, Numbers]],
        in_own: Mapping[str, Mapping[str, Numbers]],
        slicings: Sequence[Sequence[Slicing]],
        n_judged: int,
    ) -> None:
        """`in_data` has each sample's levels on the data's side, and `in_own` those of all rows of
        "sim" and "data" on their own. There are slicings for each of the target's conditions.
        """
        name, samples = stage.target.name, comparison.samples
        columns = samples.map(lambda sample: sample[name])
        super().__init__(name, columns, n_judged, stage.own.atoms)
        own_levels = BeforeAfterData(
            Weighted(in_data.before[name], samples.before.weights),
            Weighted(in_data.after[name], samples.after.weights),
            Weighted(in_data.data[name], samples.data.weights),
        )
        self.slices, self.profiles = compare_in_slices(
            stage, samples, own_levels, list(chain(*slicings))
        )
        self.conditional_tails: list[TailShare] = []
        if slicings or stage.own.atoms:  # otherwise they would repeat the tails of the values
            self.conditional_tails = tail_shares(own_levels, n_judged, at_fixed_conditions=True)
        self.alphas = alphas = comparison.qmap._model.alphas
        self.flatness = {  # with the weights as given, since each side was fitted with those
            "sim": flatness_of(Weighted(in_own["sim"][name], comparison.sim.weights), alphas),
            "data": flatness_of(Weighted(in_own["data"][name], comparison.data.weights), alphas),
        }
        unrounded = comparison.unrounded
        circle = stage.frame.circle if stage.frame else None
        self.shifts = shifts_of(
            unrounded.before[name], unrounded.after[name], stage.own.atoms, circle
        )
        self.spike = None if stage.own.grid else _spike(columns, stage.own.atoms)

    @property
    def all_tails(self) -> list[TailShare]:
        return [*self.tails, *self.conditional_tails]

    def metrics(self) -> dict[str, Any]:
        where, ks = _worst(self.slices)
        return super().metrics() | {
            "conditional_tails": _tail_metrics(self.conditional_tails),
            "worst_slice": {"where": where, "verdict": ks.verdict} | discrepancy_metrics("ks", ks),
            "undecided_slices": [label for label, _ in _undecided(self.slices)],
            "flatness": {side: flatness.gap for side, flatness in self.flatness.items()},
            "median_shift": json_number(self.shifts.median),
            "median_absolute_shift": json_number(self.shifts.median_size),
        }


def _compare_targets(comparison: Comparison, n_judged: int) -> list[ComparedTarget]:
    """The levels and the slicings are computed once, for all targets."""
    qmap, samples = comparison.qmap, comparison.samples
    in_data: BeforeAfterData[Mapping[str, Numbers]] = BeforeAfterData(
        *(levels(qmap, sample, "data", seed) for sample, seed in zip(samples, _SEEDS, strict=True))
    )
    in_sim = levels(qmap, comparison.as_read.before, "sim", _SEED_OF_SIM_SIDE)
    in_own = {"sim": in_sim, "data": in_data.data}
    if comparison.selection:
        in_own["data"] = levels(qmap, comparison.whole.data, "data", _SEEDS.data)
    labels = {control.name: control.labels for control in qmap.controls}
    slicings = [slicings_of(samples, name, labels.get(name)) for name in qmap.inputs[:-1]]
    return [
        ComparedTarget(comparison, stage, in_data, in_own, slicings[:n_conditions], n_judged)
        for n_conditions, stage in enumerate(qmap._model.stages, start=len(qmap._model.controls))
    ]


def _rows_for(
    noun: str,
    tests: Sequence[tuple[str, Found]],
    as_row: Callable[[str, str, Found], SummaryRow],
) -> list[SummaryRow]:
    """A row for the worst of a column's slices or tails, and one for any that are undecided."""
    if not tests:
        return []
    rows = [as_row(f"Worst {noun}", *_worst(tests))]
    undecided = _undecided(tests)
    if 0 < len(undecided) < len(tests):
        where, found = _worst(undecided)
        if len(undecided) == 1:
            rows.append(as_row(f"1 {noun} undecided", where, found))
        else:
            rows.append(as_row(f"{len(undecided)} {noun}s undecided", f"such as {where}", found))
    return rows


def _worst(tests: Sequence[tuple[str, Found]]) -> tuple[str, Found]:
    """The test nearest to its limit or farthest beyond it. It is a decided one if any is."""
    return max(tests, key=lambda test: (test[1].verdict != "undecided", test[1].strain))


def _undecided(tests: Sequence[tuple[str, Found]]) -> list[tuple[str, Found]]:
    return [test for test in tests if test[1].verdict == "undecided"]


def _spike(
    columns: BeforeAfterData[Weighted], atoms: Sequence[float]
) -> tuple[float, float] | None:
    """The data's commonest value off the atoms and its share, if the corrected sample has less."""
    after, data = (
        column.values[spaced_rows(len(column.values), PICTURE_ROWS)]
        for column in (columns.after, columns.data)
    )
    values, counts = np.unique(data[~on_atoms(data, atoms)], return_counts=True)
    if counts.max(initial=0) < max(_SPIKE_SHARE * len(data), _SPIKE_EVENTS):
        return None
    value, share = values[counts.argmax()], counts.max() / len(data)
    return (float(value), float(share)) if np.mean(after == value) < 0.8 * share else None


def _tail_metrics(tails: Sequence[TailShare]) -> dict[str, Any]:
    by_end: dict[str, Any] = {"low": [], "high": []}
    for cut, efficiency, _ in tails:
        entry = {"share": cut.nominal, "cut": cut.value} | efficiency_metrics(efficiency)
        by_end[cut.end].append(entry)
    return by_end
