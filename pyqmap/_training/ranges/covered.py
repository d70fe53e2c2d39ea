"""Find the values of each input that both samples cover.

Fresh events like the training ones must count as covered. So a range, a gap or a lacking value
counts only where chance does not explain it.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.coverage import in_words
from pyqmap._model import Circle, Control, Intervals, on_atoms
from pyqmap._notices import warn
from pyqmap._shards import Sums
from pyqmap._training import constants
from pyqmap._training.ranges.gaps import wide_gaps
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.rows.source import over_all_rows
from pyqmap._training.rows.survey import Census
from pyqmap._training.rows.tables import TrainingTable, constant_in_sim
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side
from pyqmap._weighted import effective_rows


def find_coverage(
    tables: Sequence[TrainingTable], controls: Sequence[Control], chain: Sequence[Resolved]
) -> tuple[Intervals, ...]:
    """For each control, and then for each target."""
    constant = constant_in_sim(tables, [own.name for own in controls])

    def covered(own: Control | Resolved) -> Intervals:
        if isinstance(own, Resolved):
            return _of_target(own, tables)
        return _of_control(own, tables[1:] if own.name in constant else tables, len(controls))

    return tuple(side_by_side(covered, [*controls, *chain]))


def warn_of_little_overlap(
    tables: Sequence[TrainingTable],
    controls: Sequence[Control],
    coverage: Sequence[Intervals],
    run: Run,
) -> None:
    """Warn of each sample with much of its weight where the other has no events."""
    constant = constant_in_sim(tables, [own.name for own in controls])
    pairs = zip(controls, coverage, strict=False)
    judged = [(own, intervals) for own, intervals in pairs if own.name not in constant]
    if not judged:
        return
    weigh = partial(_weights_outside, judged)
    for table, other in zip(tables, tables[::-1], strict=True):
        total, outside, by_control = weigh(0, table.as_given.pilot)
        if outside > constants.LITTLE_OVERLAP / 2 * total and table.as_given.shards is not None:
            # A pilot has more than its share of the rare values.
            [(total, outside, by_control)] = over_all_rows([table.as_given], weigh, run)
        few = constants.LITTLE_OVERLAP_ROWS / effective_rows(np.abs(table.as_given.pilot.weights))
        least = max(constants.LITTLE_OVERLAP, few)
        if outside <= least * total:
            continue
        causes = ", ".join(
            f"{weight / total:.1%} in {own.name!r} (both cover {in_words(intervals, own.labels)})"
            for (own, intervals), weight in zip(judged, by_control, strict=True)
            if weight >= by_control.max() / 10
        )
        warn(
            f"{outside / total:.1%} of {table.name} lies where {other.name} has no events: "
            f"{causes}; the map extrapolates there, so check the units and the selections"
        )


def _weights_outside(judged: Sequence[tuple[Control, Intervals]], _: int, rows: Table) -> Sums:
    """The weight of all rows, of those that are not covered, and of those for each control."""
    sizes = np.abs(rows.weights)
    lacks = [~intervals.hold(rows.columns[own.name], own._circle) for own, intervals in judged]
    by_control = np.array([sizes[own].sum() for own in lacks])
    return [sizes.sum(), sizes[np.any(lacks, axis=0)].sum(), by_control]


def _of_control(control: Control, tables: Sequence[TrainingTable], n_controls: int) -> Intervals:
    censuses = [_census(table, control) for table in tables]
    if control.labels is not None:
        return _of_category(censuses)
    # A fresh event passes the rows' end once in their number, or 1.5 times for two samples.
    rows = min(own.rows.sum() for own in censuses)
    margin = max(math.log(3 * n_controls / rows / constants.CHANCE_SHARE), 0)
    if circle := control._circle:
        censuses = [_three_turns(own, circle) for own in censuses]
    common = np.concatenate([own.values[own.rows >= constants.COMMON_ROWS] for own in censuses])
    found = [
        Intervals.of([_widened(own, margin, common) for own in _clusters(census)])
        for census in censuses
    ]
    is_counted = all(control.name in table.survey.censuses for table in tables)
    if is_counted and all((own.values == own.values.round()).all() for own in censuses):
        found.append(_without_lacking_integers(censuses))
    if circle:
        found.append(Intervals((circle.seam, circle.end)))
    return Intervals.common(found)


def _census(table: TrainingTable, control: Control) -> Census:
    """A control's values in all rows, or else in the pilot and at the extremes."""
    name, circle = control.name, control._circle
    values = table.source.pilot.columns[name]
    if table.source.shards is None:
        return Census.of(values)
    if name not in table.survey.censuses:
        return Census.of(np.append(values, table.survey.extremes[name]))
    values, rows = table.survey.censuses[name]
    values, index = np.unique(circle.wrap(values) if circle else values, return_inverse=True)
    return Census(values, np.bincount(index, rows).astype(float))


def _three_turns(census: Census, circle: Circle) -> Census:
    """The circle unrolled, so that the middle turn has no ends."""
    turns = np.add.outer([-circle.period, 0, circle.period], census.values)
    values, first = np.unique(turns, return_index=True)
    return Census(values, np.tile(census.rows, 3)[first])


def _clusters(census: Census) -> list[Census]:
    """The values between the wide gaps, without those few that lie far from all others."""
    values, rows = census
    starts = values.searchsorted(wide_gaps(values, rows)[:, 1])
    clusters = map(Census, np.split(values, starts), np.split(rows, starts))
    fewest = min(constants.CLUSTER_ROWS, constants.CHANCE_SHARE * rows.sum())
    return [own for own in clusters if own.rows.sum() >= min(fewest, 2 * len(own.values))]


def _widened(cluster: Census, margin: float, common: Floats) -> tuple[float, float]:
    """Its ends, moved out so that the share of events beyond them falls by `exp(margin)`.

    An end also takes in a `common` value next to it. Rows that reach 0.9996 cover the 1.0 of a
    sample that was rounded.
    """
    values, rows = cluster
    below, above = _tail_scale(values, rows), _tail_scale(values[::-1], rows[::-1])
    reach = constants.COMMON_REACH
    near = common[(common >= values[0] - reach * below) & (common <= values[-1] + reach * above)]
    low, high = values[0] - margin * below, values[-1] + margin * above
    return near.min(initial=low), near.max(initial=high)


def _tail_scale(values: Floats, rows: Floats) -> float:
    """The scale of an exponential tail through the first few rows.

    In such a tail, the k-th spacing times k has that scale as its mean (Rényi, 1953). The scale is
    0 if many rows lie at the very end.
    """
    count = constants.MARGIN_ROWS
    outermost = np.repeat(values[:count], rows[:count].clip(max=count).astype(int))[:count]
    scales = np.abs(np.diff(outermost)) * np.arange(1, len(outermost))
    return float(scales.mean()) if len(scales) else 0.0


def _in_each(censuses: Sequence[Census]) -> tuple[Floats, Floats]:
    """The values of any sample, and `[sample, value]`: their rows."""
    values = np.unique(np.concatenate([own.values for own in censuses]))
    rows = np.zeros((len(censuses), len(values)))
    for own, census in zip(rows, censuses, strict=True):
        own[values.searchsorted(census.values)] = census.rows
    return values, rows


def _is_lacking(rows: Floats) -> NDArray[np.bool_]:
    """Which values have no row in one sample, though by the other's rows they should have some."""
    shares = rows.sum(axis=1, keepdims=True) / rows.sum()
    chances = (1 - shares) ** rows.sum(axis=0)
    return np.asarray(((rows == 0) & (chances < constants.CHANCE_SHARE)).any(axis=0))


def _of_category(censuses: Sequence[Census]) -> Intervals:
    """The labels that both samples have. If chance takes many from one of them, those count too."""
    codes, rows = _in_each(censuses)
    is_absent, is_lacking = (rows == 0).any(axis=0), _is_lacking(rows)
    if rows[:, is_absent & ~is_lacking].sum() <= constants.CHANCE_SHARE * rows.sum():
        is_lacking = is_absent
    return Intervals.of(np.repeat(codes[~is_lacking], 2))


def _without_lacking_integers(censuses: Sequence[Census]) -> Intervals:
    """All but the integers that one sample lacks, and those that both lack between common ones."""
    values, rows = _in_each(censuses)
    is_lacking, is_common = _is_lacking(rows), rows.sum(axis=0) >= constants.COMMON_ROWS
    is_joined = (np.diff(values) == 1) | ~(is_common[:-1] & is_common[1:])
    is_joined &= ~is_lacking[:-1] & ~is_lacking[1:]
    lows = np.append(-np.inf, values)
    highs = np.append(np.where(np.append(True, is_joined), values, lows[:-1]), np.inf)
    is_kept = np.append(~is_lacking[0], ~is_lacking)
    return Intervals.of(np.column_stack([lows, highs])[is_kept])


def _of_target(resolved: Resolved, tables: Sequence[TrainingTable]) -> Intervals:
    """The atoms, and whatever is not far from the values of either sample or beyond a bound."""
    if resolved.frame and resolved.frame.circle:  # on which nothing is far
        return Intervals()
    name, (least, greatest) = resolved.target.name, resolved.bounds
    values = np.concatenate([table.source.pilot.columns[name] for table in tables], dtype=float)
    pairs = [(atom, atom) for atom in resolved.atoms]
    for cluster in _clusters(Census.of(values[~on_atoms(values, resolved.atoms)])):
        low, high = cluster.values[[0, -1]]
        is_small = cluster.rows.sum() < constants.REACHING_SHARE * len(values)
        reach = 0 if is_small else constants.TARGET_REACH * (high - low)
        pairs += (low, high), (max(low - reach, least), min(high + reach, greatest))
    return Intervals.of(pairs)
