"""The knots of both samples' tails, from their excesses.

Half of the events beyond one knot lie beyond the next. The logarithm of the gap between two knots
is measured to `1 / sqrt(rows in it)`, nearly independently of the other gaps and of the tail's
shape. For the two samples it is `common ± difference / 2`, where each is a Gaussian process over
the knots. The posterior mean smooths the gaps, carries them beyond the samples' reach, and shares
them between the samples as far as those agree.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.gaussians import MixedPosterior
from pyqmap._training.rows.sample import Floats
from pyqmap._training.tails.counts import ValueCounts
from pyqmap._weighted import weighted_quantiles

_WIDEST = 1e30  # the limit on a gap, since a row on a bound has an infinite excess


class KnotPosterior(NamedTuple):
    """Both samples' knots. The logarithms of their gaps are `centre` plus a draw of `logs`."""

    logs: MixedPosterior
    centre: float
    n_inner: int  # of the gaps, which lie inside the outermost level

    def at(self, rng: np.random.Generator | None = None) -> Floats:
        """`[side, knot]`: the best estimate, or with a generator a draw from the posterior."""
        logs = self.centre + (self.logs.draw(rng) if rng else self.logs.mean).reshape(2, -1)
        lengths = np.exp(np.clip(logs[:, self.n_inner :], -math.log(_WIDEST), math.log(_WIDEST)))
        return _increasing(lengths)


def fit_knots(
    samples: Sequence[ValueCounts], share: float, widest_share: float, count: int
) -> KnotPosterior | None:
    """The knots beyond the level that has `share` beyond it. `None` for too few rows.

    The gaps inside that level, up to `widest_share`, help to tell the shape.
    """
    n_inner = max(math.floor(math.log2(widest_share / share)), 0)
    shares = share * 0.5 ** np.arange(-n_inner, count + 1)
    places, rows = np.array([_measured(_tame(s), shares) for s in samples]).transpose(1, 0, 2)
    with np.errstate(invalid="ignore"):
        gaps = np.diff(places)
    rows = rows[:, :-1] / 2  # within each gap
    known = (rows >= constants.KNOT_ROWS) & (gaps > 0) & (gaps < _WIDEST)
    if known.sum(axis=1).max() < 2:
        return None
    # The logarithm of a sum of n exponentials is low by 1 / 2n.
    logs = np.log(gaps[known]) + 0.5 / rows[known]
    centre, noise = float(np.average(logs, weights=rows[known])), np.diag(1 / rows[known])
    priors = _priors(known.shape[1], n_inner)
    return KnotPosterior(
        MixedPosterior(priors, logs - centre, noise, known.ravel()), centre, n_inner
    )


def matched_to(sim: Floats, knots: Floats) -> Floats:
    """The data's knots that pair with `sim` as the two rows of `knots` pair with each other."""
    far = 2 * max(sim[-1] / knots[0, -1], 1) * knots[:, -1:]
    found = np.interp(sim, *np.hstack([np.zeros((2, 1)), knots, far]))
    return _increasing(np.diff(found, prepend=0))


def _increasing(gaps: Floats) -> Floats:
    """The knots with these gaps. A gap too small to change the sum would give two equal ones."""
    return np.cumsum(np.maximum(gaps, 1e-9 * np.cumsum(gaps, axis=-1)), axis=-1)


def plain_knots(count: int) -> Floats:
    """`[side, knot]`: the same exponential tail for samples that are too small to measure one."""
    return np.tile(constants.PLAIN_GAP * np.arange(1, count + 1), (2, 1))


def _tame(sample: ValueCounts) -> ValueCounts:
    """The sample without a few wild values, which lie beyond a gap that no tail would leave."""
    beyond, most = sample.select(sample.values > 0), constants.WILD_ROWS + 1
    order = np.argsort(beyond.values)[::-1][:most]
    outer = np.repeat(beyond.values[order], beyond.rows[order].clip(max=most).astype(int))[:most]
    gaps = -np.diff(np.log1p(outer.clip(max=_WIDEST)))  # 1 + excess counts from the middle
    is_wide = gaps > math.log(constants.WILD_RATIO)
    wild = np.flatnonzero(
        is_wide & (gaps * np.arange(1, len(outer)) > math.log(constants.WILD_ODDS))
    )
    return sample.select(sample.values < outer[wild[-1]]) if len(wild) else sample


def _measured(sample: ValueCounts, shares: Floats) -> tuple[Floats, Floats]:
    """The excess that has each share beyond it, and the effective rows that lie there."""
    places = weighted_quantiles(sample.values, sample.weights, 1 - shares)
    outer = sample.select(sample.values >= places[0])
    rows = [outer.select(outer.values >= place).effective_rows for place in places]
    # Heavy rows that happen to be absent from a tail still make it uncertain.
    return places, np.minimum(rows, 2 * shares * sample.effective_rows)


def _priors(size: int, n_inner: int) -> Iterator[tuple[Floats, float]]:
    """Covariances of the two samples' logarithms, one after the other, and their odds."""
    index = np.arange(size)
    adding = np.tri(size)
    slopes = constants.SLOPE_MEMORY ** np.abs(index[:, None] - index)
    trend, walk = adding @ slopes @ adding.T, adding @ adding.T
    # A difference that starts at the outermost level, as a longer tail does.
    beyond = adding[:, n_inner:]
    outer = np.outer(beyond[:, 0], beyond[:, 0]) + constants.GAP_DRIFT**2 * beyond @ beyond.T
    differences = list(product(constants.GAP_DIFFERENCES, repeat=2))
    for slope, rough, (everywhere, further) in product(
        constants.GAP_SLOPES, constants.GAP_ROUGHNESS, differences
    ):
        common = 100 + slope**2 * trend + rough**2 * walk
        difference = everywhere**2 * (1 + constants.GAP_DRIFT**2 * walk) + further**2 * outer
        odds = 1 / (len(differences) - 1) if everywhere or further else constants.SAME_TAIL_ODDS
        yield np.kron([[1, 1], [1, 1]], common) + np.kron([[1, -1], [-1, 1]], difference / 4), odds
