"""Find a target's point masses, and tell which lie at the ends of its range."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Grid, as_float32, on_atoms
from pyqmap._model.limits import MAX_ATOMS
from pyqmap._training import constants
from pyqmap._training.ranges.grid import find_grid, holds
from pyqmap._training.rows.bins import is_continuous
from pyqmap._training.rows.hashes import row_hashes
from pyqmap._training.rows.sample import Floats, Table


class ValueTally(NamedTuple):
    """The distinct values of one sample, in increasing order."""

    values: Floats
    counts: NDArray[np.intp]
    shares: Floats  # of the weights' sizes

    def repeated(self, least_rows: int, least_share: float) -> NDArray[np.intp]:
        return np.flatnonzero((self.counts >= least_rows) & (self.shares >= least_share))

    def share_of(self, atom: float) -> float:
        return float(self.shares[on_atoms(self.values, [atom])].sum())

    def rows_of(self, atom: float) -> int:
        return int(self.counts[on_atoms(self.values, [atom])].sum())

    def without(self, values: Sequence[float]) -> "ValueTally":
        kept = ~on_atoms(self.values, values)
        return ValueTally(self.values[kept], self.counts[kept], self.shares[kept])


def tally(values: Floats, weights: Floats) -> ValueTally:
    distinct, index, counts = np.unique(values + 0.0, return_inverse=True, return_counts=True)
    return ValueTally(distinct, counts, np.bincount(index, np.abs(weights)) / np.abs(weights).sum())


def find_strays(name: str, tallies: Sequence[ValueTally], named: Sequence[float]) -> list[float]:
    """The values far beyond all others that are too rare to be atoms, such as a fill of 1e20.

    They are left out of the fit, with a warning if more than two rows have one.
    """
    distinct, strays = np.unique(np.concatenate([own.values for own in tallies])), list[float]()
    for ordered in distinct, distinct[::-1]:
        inner, count = len(ordered) * 3 // 4, 0
        for k in range(1, min(MAX_ATOMS + 1, inner)):
            if abs(ordered[k] - ordered[k - 1]) > constants.FAR * abs(ordered[inner] - ordered[k]):
                count = k
        far = _without_twins(set(ordered[:count].tolist()))
        strays += [value for value in far if not on_atoms(np.array([value]), named)[0]]

    def is_rare(value: float, own: ValueTally) -> bool:
        if own.rows_of(value) < constants.MASS_ROWS:
            return own.share_of(value) < constants.SMEARED_SHARE
        return own.share_of(value) < constants.ATOM_SHARE

    strays = [value for value in strays if all(is_rare(value, own) for own in tallies)]
    for value in strays:
        if (rows := sum(own.rows_of(value) for own in tallies)) > 2:
            warnings.warn(
                f"{rows} rows have {name!r} at exactly {value:g}, far from its other values, and "
                "are left out of its fit; to correct their share, name that value as an atom",
                stacklevel=2,
            )
    return strays


def find_atoms(
    name: str, tables: Sequence[Table], tallies: Sequence[ValueTally], integer: bool
) -> list[float]:
    """The repeated values that become atoms, in increasing order.

    Those are the ends of the range that stand out from the values beside them, and spikes anywhere
    within it. If there are more than `MAX_ATOMS`, the commonest are kept.
    """
    repeated = [t.values[t.repeated(constants.MASS_ROWS, constants.ATOM_SHARE)] for t in tallies]
    if not any(map(len, repeated)):
        return []
    pooled = np.sort(np.concatenate([np.repeat(t.values, t.counts) for t in tallies]))
    masses = _without_twins(set(np.concatenate(repeated).tolist()))

    def share(atom: float) -> float:
        return max(own.share_of(atom) for own in tallies)

    ends = _off_the_grid(pooled, masses)
    for ordered in pooled, pooled[::-1]:
        rest = ordered[~on_atoms(ordered, ends)]
        if len(rest):
            ends += _end_atoms(rest, masses, tallies, integer)
    rest = pooled[~on_atoms(pooled, ends)]
    spikes = [s for s in _spikes(name, tables, tallies, masses, rest, integer) if s not in ends]
    # If some rows were rounded, many values repeat about equally often. A spike must exceed those.
    usual = max(float(np.sort(own.shares)[::-1][MAX_ATOMS:].max(initial=0)) for own in tallies)
    least = constants.TALLER_SPIKE * usual
    if len(ends) + len(spikes) <= MAX_ATOMS:
        least = min(least, constants.SMEARED_SHARE)
    spikes = [spike for spike in spikes if share(spike) > least]
    return sorted(sorted(ends + spikes, key=share, reverse=True)[:MAX_ATOMS])


def warn_of_other_masses(name: str, tallies: Sequence[ValueTally], atoms: Sequence[float]) -> None:
    """Warn of the commonest point mass that is no atom, in a target that has no step."""
    share, value = 0.0, 0.0
    for own in tallies:
        heavy = own.repeated(constants.SPIKE_ROWS, constants.SMEARED_SHARE)
        heavy = heavy[~on_atoms(own.values[heavy], atoms)]
        if len(own.values) > len(atoms) + 1:  # a constant is fitted exactly, and needs no warning
            for index in heavy:
                share, value = max((share, value), (own.shares[index], own.values[index]))
    if share:
        warnings.warn(
            f"{share:.1%} of a sample has {name!r} at exactly {value:g}, which is neither on a "
            "grid nor an atom, so events will land near it and not on it; give a Target with "
            f"a step or with up to {MAX_ATOMS} atoms",
            stacklevel=2,
        )


def inner_range(name: str, continuum: Floats, atoms: Sequence[float]) -> tuple[float, float]:
    """The innermost atom at each end of the continuum, or infinity.

    A few values beyond an atom do not make it an inner one, and nor do rounding errors around it.
    """
    found = []
    middle = float(np.median(continuum)) if atoms else 0.0
    for sign in -1, 1:
        limit = np.inf
        for atom in sorted(sign * atom for atom in atoms if sign * atom > sign * middle):
            beyond = sign * continuum[sign * continuum > atom] - atom
            n_far = np.count_nonzero(beyond > constants.ROUNDING_ERROR * (atom - sign * middle))
            is_rare = len(beyond) <= max(constants.SMEARED_SHARE * len(continuum), 1)
            are_strays = n_far <= constants.STRAY_SHARE * len(continuum)
            if is_rare and (are_strays or _are_sentinels(beyond, continuum)):
                limit = atom
                if n_far:
                    warnings.warn(
                        f"{n_far} values of {name!r} lie beyond its atom {sign * atom:g}, and are "
                        "left out of its fit",
                        stacklevel=2,
                    )
                break
        found.append(sign * limit)
    return found[0], found[1]


def _are_sentinels(some: Floats, continuum: Floats) -> bool:
    """Whether these rows have at most two values, in a continuum that has hundreds."""
    return len(np.unique(some)) <= 2 and len(np.unique(continuum)) > 200


def grid_from(atom: float, pooled: Floats, integer: bool) -> Grid | None:
    """The grid that holds all values, if the atom is among them and another is a step from it."""
    is_atom = on_atoms(pooled, [atom])
    if is_atom.all() or not is_atom.any():
        return None
    grid = find_grid(pooled, integer=integer)
    return grid if grid and np.abs(pooled[~is_atom] - atom).min() < 1.5 * grid.step else None


def _without_twins(masses: set[float]) -> list[float]:
    """The masses in order. Of one that comes as float32 and as float64, the latter is kept."""
    return sorted(masses - {as_float32(mass) for mass in masses if as_float32(mass) != mass})


def _off_the_grid(pooled: Floats, masses: Sequence[float]) -> list[float]:
    """A mass between the points of a coarse grid that holds all other values."""
    distinct = np.unique(pooled)
    if not 5 < len(distinct) < min(300, len(pooled) / 2):
        return []
    for mass in masses:
        others = distinct[~on_atoms(distinct, [mass])]
        grid = find_grid(np.repeat(others, 2), integer=False)
        if grid and not holds(grid, np.array([mass])):
            return [mass]
    return []


def _end_atoms(
    ordered: Floats, masses: Sequence[float], tallies: Sequence[ValueTally], integer: bool
) -> list[float]:
    """The atoms at the start of `ordered`, whose values may rise or fall.

    Those are several masses that lie far from all the rest, such as -999 and -99 before positive
    values, or else the first value if it stands out.
    """
    leading: list[float] = []
    rests = [ordered]
    while len(leading) < MAX_ATOMS and len(rests[-1]):
        mass = next((mass for mass in masses if on_atoms(rests[-1][:1], [mass])[0]), None)
        if mass is None:
            break
        leading.append(mass)
        rests.append(rests[-1][~on_atoms(rests[-1], [mass])])
    for count in range(len(leading), 1, -1):
        rest = rests[count]
        width = abs(rest[len(rest) * 9 // 10] - rest[0]) if len(rest) else 0
        if width and abs(rest[0] - leading[count - 1]) > 2 * width:
            return leading[:count]
    if not leading:
        return []
    is_crowded = np.mean([own.share_of(leading[0]) for own in tallies]) > constants.CROWDED
    if is_crowded and grid_from(leading[0], ordered, integer):
        return leading[:1]
    if _stands_out(leading[0], len(ordered) - len(rests[1]), rests[1], integer):
        return leading[:1]
    return []


def _stands_out(atom: float, rows: int, rest: Floats, integer: bool) -> bool:
    """Whether an end value with so many `rows` is an atom, and not just the first point of a grid.

    `rest` has the other values, nearest first. The end must have far more rows than the values next
    to it, or lie apart from their grid.
    """
    values, counts = np.unique(rest, return_counts=True)
    if len(values) < 2:
        return False
    counts = counts if atom < values[0] else counts[::-1]
    grid = find_grid(rest, integer=integer)
    if grid is None:
        return rows > 2 * float(np.median(counts[:10]))
    steps = 1.5 if rows >= constants.SPIKE_ROWS else 10  # a gap beside few rows may be chance
    is_sentinel = abs(rest[0] - atom) > steps * grid.step or not holds(grid, np.array([atom]))
    return bool(is_sentinel or (len(values) > 30 and rows > 5 * counts[0]))


def _spikes(
    name: str,
    tables: Sequence[Table],
    tallies: Sequence[ValueTally],
    masses: Sequence[float],
    rest: Floats,
    integer: bool,
) -> Iterator[float]:
    """The masses that have far more rows than the 20 values around them, in some sample.

    One on the grid of the other values is left to the step, unless it also has far more rows than
    the two values next to it, or lies far from all others.
    """
    towers: dict[float, bool] = {}  # for each such mass, whether it exceeds those two as well
    for table, own in zip(tables, tallies, strict=True):
        for index in own.repeated(constants.SPIKE_ROWS, constants.ATOM_SHARE).tolist():
            near = np.append(own.counts[:index][-10:], own.counts[index + 1 :][:10])
            next_to = np.append(own.counts[:index][-1:], own.counts[index + 1 :][:1])
            if not len(near):
                continue
            ratio = constants.LONE_SPIKE if len(next_to) == 2 else constants.SPIKE / 2
            is_lone = own.counts[index] > ratio * max(next_to.max(), np.median(near))
            is_lone = is_lone and len(own.values) > 30
            is_tall = own.counts[index] > constants.SPIKE * np.median(near)
            if is_tall or (is_lone and len(next_to) == 2):
                mass = next(m for m in masses if on_atoms(own.values[[index]], [m])[0])
                if _are_many_events(name, table, mass):
                    towers[mass] = towers.get(mass, False) or bool(is_lone)
    others = rest[~on_atoms(rest, towers)]
    grid = find_grid(others, integer=integer) if towers and len(others) else None
    for mass, is_lone in towers.items():
        if grid is None or is_lone or _is_far(mass, others) or not holds(grid, np.array([mass])):
            yield mass


def _is_far(mass: float, ordered: Floats) -> bool:
    """Whether the mass lies further outside these values than they span."""
    span = np.ptp(ordered)
    return bool(span > 0 and max(ordered[0] - mass, mass - ordered[-1]) > span)


def _are_many_events(name: str, table: Table, mass: float) -> bool:
    """Whether the rows with this value are more than copies of a few."""
    rows = on_atoms(table.columns[name].astype(np.float64), [mass])
    others = [column for key, column in table.columns.items() if key != name]
    others = [column for column in others if is_continuous(column)]
    if not others:  # nothing tells a copy from another event
        return True
    return len(np.unique(row_hashes([c[rows] for c in others]))) >= constants.MASS_ROWS
