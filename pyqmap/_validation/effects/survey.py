"""Map one piece of a sample with each of a map's members in turn, and keep only sums."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pyqmap._floats import with_default_floats
from pyqmap._map import QuantileMap
from pyqmap._model.provenance import constants_in_sim
from pyqmap._tables import Table, read_events
from pyqmap._validation.effects.scales import scales_of
from pyqmap._validation.effects.sums import ImpactSums, Moments, finite_terms
from pyqmap._validation.samples.bins import BINNING_ROWS
from pyqmap._validation.samples.event_weights import given_event_weights
from pyqmap._validation.samples.functions import LabelledFunction, labelled
from pyqmap._validation.samples.gathering import gather
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.subsets import spaced_rows
from pyqmap._validation.samples.table import Integers
from pyqmap._validation.samples.user_tables import (
    ColumnsByName,
    TableFunction,
    check_booleans,
    evaluate,
    flattened,
)
from pyqmap._weighted import Numbers, Weighted

EVENTS = "events"  # what messages call the table


def members_of(qmap: QuantileMap) -> list[QuantileMap]:
    """The map, its replicas, and then its variations."""
    return [qmap, *qmap.replicas, *qmap.variations.values()]


def read_piece(qmap: QuantileMap, table: Table, weight: Any, key: Any) -> GivenSample:
    """A piece of a sample, which is in memory."""
    return gather(qmap, table, weight, key, [], EVENTS)


class ImpactSurvey:
    """What is summed over a sample. It pickles with cloudpickle, for Dask's workers."""

    def __init__(
        self,
        qmap: QuantileMap,
        part: GivenSample,
        cuts: Mapping[str, TableFunction],
        derived: Mapping[str, TableFunction],
    ) -> None:
        """`part` is the sample, or a random part of it. It only sets the bins and the scales."""
        if not len(part.weights):
            part.check_weights("impact")
        self.qmap, self._weight_unit = qmap, part.weight_scale
        self.cuts, self.derived = labelled("cuts", cuts), labelled("derived", derived)
        few = part.usable(part.inputs).select(spaced_rows(len(part.weights), BINNING_ROWS))
        self.bins, self.targets = scales_of(qmap._model, few)
        # The controls that were constant in the fit's simulation, and that have that value here.
        constants = {} if qmap._model.inverted else constants_in_sim(qmap._model)
        self.as_in_sim = [n for n, value in constants.items() if (few.columns[n] == value).all()]

    @with_default_floats
    def of_table(
        self, table: Table, weight: Any, key: Any, threads: int | None = None
    ) -> ImpactSums:
        """The sums of a piece that is in memory."""
        return self.sums(read_piece(self.qmap, table, weight, key), threads)

    def sums(self, given: GivenSample, threads: int | None = None) -> ImpactSums:
        """Only one map's results are held at a time."""
        piece = _SurveyedPiece(self.qmap, given, self._weight_unit)
        before, weights = given.usable(given.inputs).columns, piece.weights
        bins = [(own, own.of(before[own.name])) for own in self.bins]
        cuts, columns, shifts, other_shifts = defaultdict(list), defaultdict(list), {}, {}
        members = members_of(self.qmap)

        def add_functions(corrected: Mapping[str, Any]) -> None:
            for name, function in self.derived.items():
                columns[name].append(Moments.of(*piece.evaluate(function, corrected)))
            for name, function in self.cuts.items():
                outcomes = piece.evaluate(function, corrected)
                check_booleans(function.label, outcomes.values)
                cuts[name].append(Moments.of(*outcomes))

        for target in self.targets:
            columns[target.name].append(Moments.of(target.values(before[target.name]), weights))
            for own in self.bins:
                shape = len(members) - 1, 2, len(own.centres)
                other_shifts[target.name, own.name] = np.zeros(shape)
        add_functions({})
        for index, member in enumerate(members):
            corrected = piece.mapped(member, threads)
            after = given.usable(corrected).columns
            add_functions(corrected)
            for target in self.targets:
                values, moves = target.moved(before[target.name], after[target.name])
                columns[target.name].append(Moments.of(values, weights))
                terms = finite_terms(moves, weights)
                for own, places in bins:
                    pair, size = (target.name, own.name), len(own.centres)
                    if index == 0:
                        shifts[pair] = Moments.of(moves, weights, places, size)
                    else:
                        other_shifts[pair][index - 1] = [
                            np.bincount(places, t, size) for t in terms
                        ]

        inputs = [before[name] for name in self.qmap.inputs]
        functions = *self.cuts.values(), *self.derived.values()
        return ImpactSums(
            row_filter=given.row_filter,
            events=given.n_events,
            is_jagged=given.n_events != len(given.kept),
            used=len(weights),
            weight=float(weights.sum()),
            weight_size=float(np.abs(weights).sum()),
            uncovered=self.qmap._coverage.count(inputs),
            uncovered_weight=float(weights[~self.qmap._coverage.covers(inputs)].sum()),
            cuts={name: _side_by_side(own) for name, own in cuts.items()},
            columns={name: _side_by_side(own) for name, own in columns.items()},
            by_event={own.label: own.label in piece.by_event for own in functions},
            shifts=shifts,
            other_shifts=other_shifts,
        )


class _SurveyedPiece:
    """Maps a piece, and calls the user's functions on it. All weights are in `weight_unit`."""

    def __init__(self, qmap: QuantileMap, given: GivenSample, weight_unit: float) -> None:
        self._qmap, self._given, self._weight_unit = qmap, given, weight_unit
        self.weights = given.weights * (given.weight_scale / weight_unit)
        self.by_event: set[str] = set()  # the labels of functions that took events' weights

    def mapped(self, member: QuantileMap, threads: int | None) -> dict[str, Any]:
        """The corrected targets of every flat row. One key gives every member the same draws."""
        inputs = self._given.inputs_to_map(self._qmap)
        return member._map_flat([inputs[n] for n in member.inputs], self._given.keys, threads)

    def evaluate(self, function: LabelledFunction, corrected: Mapping[str, Any]) -> Weighted:
        """The function's finite values, where the table has the columns that `map_events` gives."""
        given, first = self._given, len(self._qmap.controls)
        replaced = dict(zip(corrected, self._restore(corrected.values(), first), strict=True))
        values, events = evaluate(*function, ColumnsByName(given, replaced, {}), given)
        if np.array_equal(events, self._events):
            column = Weighted(values[given.kept], self.weights)
        else:
            self.by_event.add(function.label)
            column = Weighted(values, self._event_weights[events])
        return column.select(np.isfinite(column.values))

    @cached_property
    def _restore(self) -> Any:
        return read_events(self._given.table, self._qmap.inputs, self._qmap._codebooks).restore

    @cached_property
    def _events(self) -> Integers:
        """The event of every flat row."""
        qmap, given = self._qmap, self._given
        return flattened(given.table, qmap.inputs, given.n_events, qmap._codebooks)[1]

    @cached_property
    def _event_weights(self) -> Numbers:
        return given_event_weights(self._given) / self._weight_unit


def _side_by_side(several: list[Moments]) -> Moments:
    return Moments(np.hstack([own.sums for own in several]))
