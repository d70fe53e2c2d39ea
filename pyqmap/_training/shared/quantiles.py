"""Fit a trunk, refine it into a ladder of quantiles, and write that down as a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import ALPHAS, Forest, Side, Sum
from pyqmap._training.boosters import Params, max_bins
from pyqmap._training.learner import Floats, Quantiles, Run, Sample
from pyqmap._training.shared.base import final_base, quantiles_at
from pyqmap._training.shared.boosting import Booster
from pyqmap._training.shared.censoring import uncensored
from pyqmap._training.shared.export import Exported, combination, export
from pyqmap._training.shared.ladder import Ladder
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.spaces import Space
from pyqmap._training.shared.trunk import Trunk, best_space

_SWEEPS = 12  # at most
_TREE_SWEEPS = 2, 5, 8
_SETTLED = 2e-5, 20.0  # the fall in loss, and that times the rows


class _Surfaces(NamedTuple):
    location: Exported
    log_width: Exported
    shapes: dict[int, Exported]


def fit_quantiles(samples: Sequence[Sample], alphas: Floats, user: Params, run: Run) -> Quantiles:
    done = 0.0

    def pause() -> None:
        run.report(done)

    samples = uncensored(samples, run.seed)
    space = best_space(samples, pause)
    pool = Pool(samples, max_bins(user), pause)
    booster = Booster(pool, user, run.seed)
    trunk = Trunk(pool, space.enter(np.concatenate([sample.values for sample in samples])))
    trunk.settle()
    done = 0.15
    trunk.settle(booster)
    # The usual levels lend their strength to the few that a user may ask for.
    levels = np.union1d(alphas, [usual for usual in ALPHAS if np.abs(alphas - usual).min() > 0.02])
    ladder = Ladder(trunk, levels, linked=space.link != "identity")
    settled = max(_SETTLED[0], _SETTLED[1] / ladder.sizes.sum())
    for sweep in range(_SWEEPS):
        done = 0.95 - 0.65 * 0.75**sweep
        fall = ladder.sweep(sweep > 0, booster if sweep in _TREE_SWEEPS else None, run.threads)
        if sweep > _TREE_SWEEPS[0] and fall < settled:
            break
    return _written(ladder, space, samples, np.searchsorted(levels, alphas))


def _written(
    ladder: Ladder, space: Space, samples: Sequence[Sample], levels: NDArray[np.intp]
) -> Quantiles:
    """Round the surfaces to forests, and fit `base` exactly to what those predict."""
    trunk, pool = ladder.trunk, ladder.pool
    parts: list[Forest] = []
    surfaces = _Surfaces(
        export(trunk.location, ladder.locating.weights, parts),
        export(trunk.log_width, trunk.even.weights, parts),
        {k: export(shape, ladder.shaping.weights, parts) for k, shape in ladder.varying().items()},
    )
    base = final_base(ladder, space, samples)
    first, last = (quantiles_at(ladder, space, base, level) for level in levels[[0, -1]])
    basis = ladder.modes.basis[:, levels]
    sides = [_side(s, space, own[levels], basis, surfaces) for s, own in enumerate(base)]
    return Quantiles(parts, sides, [(first[rows], last[rows]) for rows in pool.rows])


def _side(sample: int, space: Space, base: Floats, basis: Floats, surfaces: _Surfaces) -> Side:
    """`base[level]` and `basis[mode, level]` hold only the levels that were asked for."""
    location, log_width, shapes = surfaces
    linked = space.link != "identity"
    width = space.sign * np.exp(log_width.constants[sample]) if linked else 1.0
    levels = []
    for bias, factors in zip(width * base, width * basis.T, strict=True):
        terms = [(space.sign, location)] if linked else []
        terms += [(factors[mode], shape) for mode, shape in shapes.items()]
        levels.append(combination(sample, bias, terms, space.link))
    if linked:
        return Side(tuple(levels), Sum(space.origin), Sum(space.unit))
    return Side(
        tuple(levels),
        combination(sample, space.origin, [(space.unit, location)]),
        combination(sample, np.log(space.unit), [(1.0, log_width)], "exp"),
    )
