"""The last step of a ladder: each level's constant, given all that depends on the features."""

from collections.abc import Sequence

import numpy as np

from pyqmap._training.learner import Floats, Sample
from pyqmap._training.shared.ladder import Ladder
from pyqmap._training.shared.spaces import Space
from pyqmap._training.weighted import weighted_quantiles

_PROBES = np.arange(6) / 6  # places between two levels, at which their chord is checked
_CHORD_ROUNDS = 3


def final_base(ladder: Ladder, space: Space, samples: Sequence[Sample]) -> Floats:
    """`[sample, level]`: exact quantiles, but for waves in their difference that are only noise."""
    shares = np.tile(ladder.modes.alphas, (len(samples), 1))
    base, sizes = _base_below(ladder, shares), ladder.sizes
    if samples[0].dithered:
        values = np.concatenate([sample.values for sample in samples])
        for _ in range(_CHORD_ROUNDS):
            shares = np.clip(shares - _chord_errors(ladder, space, base, values), 0, 1)
            base = _base_below(ladder, shares)
    elif len(samples) == 2:
        gap = base[1] - base[0]
        noise = gap - ladder.modes.smoothed(gap, float((1 / sizes).sum()))
        base += np.outer(sizes[::-1] * [1, -1] / sizes.sum(), noise)
    return base


def quantiles_at(ladder: Ladder, space: Space, base: Floats, level: int) -> Floats:
    """Each row's quantile, in the target's units."""
    pulls = ladder.pool.by_row(base[:, level]) + _offsets(ladder, level)
    return space.leave(ladder.trunk.location.values + ladder.trunk.widths() * pulls)


def _offsets(ladder: Ladder, level: int) -> Floats:
    """What the shapes add to each row's quantile."""
    ladder.pool.pause()
    terms = (ladder.modes.basis[k, level] * shape.values for k, shape in ladder.varying().items())
    return sum(terms, np.zeros(len(ladder.pool.weights)))


def _base_below(ladder: Ladder, shares: Floats) -> Floats:
    """The base that puts `shares[sample, level]` of the rows below each quantile."""
    pool, pulls, base = ladder.pool, ladder.trunk.pulls(), np.empty(shares.shape)
    for level in range(shares.shape[1]):
        left = pulls - _offsets(ladder, level)
        for sample, rows in enumerate(pool.rows):
            share = shares[sample, level]
            base[sample, level] = weighted_quantiles(left[rows], pool.signed[rows], share)
    return base


def _chord_errors(ladder: Ladder, space: Space, base: Floats, values: Floats) -> Floats:
    """`[sample, level]`: by what share to lower each level, so that the chords fit best.

    Mapping is linear between levels, but a dithered distribution has a corner at each step. Chords
    between exact quantiles would cut those corners, and misplace up to 1.5% of the events.
    """
    pool, alphas = ladder.pool, ladder.modes.alphas
    below, upper = [], quantiles_at(ladder, space, base, 0)
    for level in range(1, len(alphas)):
        lower, upper = upper, quantiles_at(ladder, space, base, level)
        chords = (lower + probe * (upper - lower) for probe in _PROBES)
        below += [pool.by_sample(pool.signed * (values < chord)) for chord in chords]
    below.append(pool.by_sample(pool.signed * (values < upper)))
    places = np.append(np.arange(len(alphas) - 1)[:, None] + _PROBES, len(alphas) - 1)
    hats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(alphas))), 0)
    errors = np.array(below) / ladder.sizes - np.einsum("pj,j->p", hats, alphas)[:, None]
    moves = np.linalg.solve(
        np.einsum("pi,pj->ij", hats, hats), np.einsum("pj,ps->js", hats, errors)
    )
    limit = 0.2 * np.minimum(alphas, 1 - alphas)
    return np.asarray(np.clip(0.7 * moves.T, -limit, limit))
