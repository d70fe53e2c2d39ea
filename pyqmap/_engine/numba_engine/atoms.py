"""Rule 5 of docs/file-format.md, for one event.

`atoms` are the stage's rows of that table, and `shares` has the event's number for each of them.
"""

from math import inf
from typing import Any

import numpy as np

from pyqmap._engine.numba_engine.rule import (
    LARGEST,
    Bracket,
    clamp,
    interpolate,
    jit,
    knots,
    on_grid,
)

Among = tuple[int, bool]  # how many atoms lie below a value, and whether it is on the next


@jit
def among_atoms(atoms: Any, y: float) -> Among:
    count = 0
    for atom in atoms:
        if y == atom.value or y == np.float32(atom.value):
            return count, True
        count += y > atom.value
    return count, False


@jit
def _beside_atoms(stage: Any, among: Among, continuum: float) -> float:
    """The continuum's level, but 0 up to the last low atom and 1 from the first high one."""
    count, is_on = among
    if count < stage.first_inner:
        return 0.0
    return 1.0 if count + is_on > stage.first_high else continuum


@jit
def _masses(shares: Any, count: int) -> tuple[float, float, float]:
    """The probabilities of the first `count` atoms together, of the next, and of no atom."""
    below, following, rest = 0.0, 0.0, 1.0
    for index, share in enumerate(shares):
        if index < count:
            below += rest * share
        elif index == count:
            following = rest * share
        rest *= 1 - share
    return below, following, rest


@jit
def mixture_cdf(stage: Any, among: Among, continuum: float, shares: Any) -> float:
    count = among[0] + among[1]
    below, _, rest = _masses(shares, count)
    is_last = count == len(shares) and count > stage.first_high
    return 1.0 if is_last else min(below + rest * _beside_atoms(stage, among, continuum), 1.0)


@jit
def goal_in_data(
    stage: Any, among: Among, r: float, continuum: float, sim: Any, data: Any, continuum_at: Any
) -> tuple[float, int]:
    """Where an event lands in the data, from its level in the simulation's continuum and its draw.

    It is `(level, the number of atoms below it)` in the continuum, and `(-1, k)` on atom `k`. `sim`
    and `data` are the shares, and `continuum_at` has the data's level at each inner atom.
    """
    (count, is_on), first_inner, first_high = among, stage.first_inner, stage.first_high
    continuum = _beside_atoms(stage, among, continuum)
    mirrored = len(sim) == 1 and first_high == 0  # one high atom counts levels from the top
    if mirrored:
        continuum, count, first_inner, first_high = 1 - continuum, 1 - is_on, 1, 1
    below, own, rest = _masses(sim, count)
    u = below + rest * continuum
    if is_on:
        u = min(u + r * own, (below + own) + rest * continuum)

    passed, last_filled = 0, -1
    below, mass, rest = _masses(data, 0)
    while passed < len(data):
        if passed < first_inner:
            at = 0.0
        elif passed < first_high:
            at = continuum_at[passed]
        else:
            at = 1.0
        if u < below + rest * at:
            break
        if u < below + rest * at + mass:
            return -1.0, passed
        if mass > 0:
            last_filled = passed
        passed += 1
        below, mass, rest = _masses(data, passed)
    if rest == 0 or last_filled >= first_high:
        return -1.0, max(last_filled, 0)
    level = 1.0 if continuum == 1 and count == len(sim) else min((u - below) / rest, 1.0)
    return 1 - level if mirrored else level, min(passed, first_high)


@jit
def within_crossings(stage: Any, atoms: Any, y: float, value: float) -> float:
    """The dithered `value` of `y`, kept to its own side of each inner atom."""
    count, is_on = among_atoms(atoms, y)
    for atom in range(stage.first_inner, stage.first_high):
        if atom < count + is_on:
            value = max(value, atoms[atom].crossing)
        if atom >= count:
            value = min(value, atoms[atom].crossing)
    return value


@jit
def kept_excess(among: Among, n_atoms: int) -> tuple[float, float]:
    """The range of an event's excess beyond an end: it has none if an atom lies as far out."""
    count, is_on = among
    return 0.0 if count + is_on > 0 else -inf, 0.0 if count < n_atoms else inf


@jit
def at_level(
    stage: Any,
    alphas: Any,
    kept: tuple[float, float],
    y: float,
    sim: Bracket,
    level: float,
    data: Bracket,
    bend: float,
) -> float:
    """The data's quantile, plus how far `y` lies beyond an open end, within what is `kept`."""
    (first, last), (lower, upper) = knots(stage, sim), knots(stage, data)
    excess = 0.0
    if sim[0] == -inf:
        excess = min(y - first, 0.0)
    elif sim[1] == inf:
        excess = max(y - last, 0.0)
    moved = interpolate(level, alphas[data[2]], alphas[data[2] + 1], lower, upper, 1 / bend)
    return float(clamp(moved + clamp(excess, kept[0], kept[1]), -LARGEST, LARGEST))


@jit
def between_atoms(stage: Any, side: Any, atoms: Any, count: int, value: float) -> float:
    """`value` rounded to any grid, and kept above the first `count` atoms and below the rest."""
    low = atoms[count - 1].after if count else -inf
    high = atoms[count].before if count < len(atoms) else inf
    return float(clamp(on_grid(stage, side, value), low, high))
