"""The default fit of a target's quantiles, from its samples to the sides of a map."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pyqmap._model import ALPHAS, Forest, Side
from pyqmap._training import constants
from pyqmap._training.boosters import Params
from pyqmap._training.learner import Floats, Quantiles, Run, Sample
from pyqmap._training.shared.base import QuantileModel, exact_base, final_base
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates, binned_inputs
from pyqmap._training.shared.censoring import uncensored
from pyqmap._training.shared.export import combination, export
from pyqmap._training.shared.links import Space, spaces
from pyqmap._training.shared.pinball import PinballFit
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.regression import Search
from pyqmap._training.shared.start import LocationScale
from pyqmap._weighted import centre_and_width


def fit_quantiles(samples: Sequence[Sample], alphas: Floats, user: Params, run: Run) -> Quantiles:
    done = 0.0

    def pause() -> None:
        run.report(done)

    samples = uncensored(samples, run.seed)
    space = best_space(samples, pause)
    if constants.DEBUG: print(space)
    start = _start(samples, space, user.get("max_bin", constants.MAX_BINS), run.threads, pause)
    pool = start.pool
    start.settle(Search.MAIN_EFFECTS)
    start.settle(Search.INTERACTIONS)
    grower = TreeGrower(pool, start.candidates, user, run.seed)
    if constants.START_TREES: start.settle(Search.INTERACTIONS, grower)
    levels = np.union1d(alphas, [usual for usual in ALPHAS if np.abs(alphas - usual).min() > 0.02])
    fit = PinballFit(start, levels)
    fit.settle(grower)

    model, parts = fit.model, list[Forest]()
    location = export(model.location, fit.curvatures[0], parts)
    log_width = export(model.log_width, fit.curvatures[1], parts)
    shapes = {mode: export(shape, fit.curvatures[mode], parts) for mode, shape in model.shapes.items()}
    model = replace(model, location=location.function, log_width=log_width.function, shapes={k: s.function for k, s in shapes.items()})
    base = final_base(pool, model, fit.modes, space, samples[0].dithered, start.location.copies)
    model = replace(model, base=base)
    asked = np.searchsorted(levels, alphas)
    sides = []
    for side in range(pool.sides):
        sums = tuple(
            combination(side, base[side, level], [(model.basis[k, level], s) for k, s in shapes.items()])
            for level in asked
        )
        if space.link == "identity":
            sides.append(Side(sums, combination(side, space.origin, [(space.unit, location)]), combination(side, np.log(space.unit), [(1.0, log_width)], "exp")))
        else:
            if space.sign < 0:
                sums = tuple(replace(s, bias=-s.bias, terms=tuple(t._replace(coefficient=-t.coefficient) for t in s.terms)) for s in sums)
            sides.append(Side(sums, combination(side, 0.0, [(space.sign, location)]), combination(side, 0.0, [(1.0, log_width)], "exp"), link=space.link, offset=space.origin, factor=space.unit))
    ends = pool.gather(lambda c: (c.side, [space.leave(model.quantile(c, level)) for level in asked[[0, -1]]]))
    outermost = [tuple(np.concatenate([own for s, own in ends if s == side], axis=1)) for side in range(pool.sides)]
    return Quantiles(parts, sides, outermost)


def _start(samples, space, max_bins, threads, pause) -> LocationScale:
    samples = [replace(s, values=space.enter(s.values)) for s in samples]
    centres, scales = np.array([centre_and_width(s.values, s.weights) for s in samples]).T
    samples = [_blurred(s, constants.BLUR * scales.min()) for s in samples]
    inputs = binned_inputs(samples, max_bins)
    pool = Pool(samples, [binned.thresholds for binned in inputs], threads, pause)
    return LocationScale(pool, Candidates(inputs, pool.sizes.sum()), centres, scales)


def _blurred(sample: Sample, blur: float) -> Sample:
    _, index, counts = np.unique(sample.values, return_inverse=True, return_counts=True)
    on_mass = (counts > max(constants.POINT_MASS * len(index), 5))[index]
    values = sample.values.copy()
    values[on_mass] += np.random.default_rng(0).normal(0, blur, on_mass.sum())
    return replace(sample, values=values)


def best_space(samples: Sequence[Sample], pause: Callable[[], None]) -> Space:
    candidates = spaces(samples)
    if len(candidates) == 1:
        return candidates[0]
    trials = [s.select(slice(constants.TRIAL_ROWS)) for s in samples]
    trials = [t if t.weights.sum() > 0 else s for t, s in zip(trials, samples)]
    entropies = np.array([_trial(trials, space, pause) for space in candidates])
    if constants.DEBUG: print(entropies)
    entropies[0] -= constants.LINK_GAIN
    return candidates[int(np.argmin(entropies))]


def _trial(samples: Sequence[Sample], space: Space, pause) -> float:
    start = _start(samples, space, constants.TRIAL_BINS, 1, pause)
    start.settle(Search.MAIN_EFFECTS)
    pool = start.pool
    flat = QuantileModel(start.location.function, start.log_width.function, {}, np.zeros((pool.sides, 1)), np.zeros((0, 1)))
    knots = exact_base(pool, flat, np.tile(np.linspace(0.005, 0.995, 100), (pool.sides, 1, 1)))[:, 0]

    def sums(chunk):
        logs = flat.log_width(chunk)
        some = slice(500)
        quantiles = space.leave(flat.location(chunk)[some] + np.outer(knots[chunk.side], np.exp(logs[some])))
        piled = np.average(np.mean(quantiles != np.clip(quantiles, *samples[chunk.side].support), axis=0), weights=np.abs(chunk.weights[some]))
        return [chunk.weights @ (logs + space.log_slopes(chunk.values) + constants.PILE_PRICE * piled)]

    [totals] = pool.total(sums)
    shapes = np.log(np.diff(knots, axis=1) + 1e-3).mean(axis=1)
    return float((totals + pool.sizes * shapes).sum() / pool.sizes.sum())
