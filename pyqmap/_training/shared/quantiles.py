"""All quantiles of all samples at once, by Newton steps on their pinball loss.

In the target's space, sample `s` has at level `j` the quantile

    location + width * (base[s, j] + Σ basis[k, j] * shapes[k])

where `location`, `log(width)` and each of `shapes` is a surface. A model cannot multiply behind a
link, so there `width` is a constant for each sample and the stretch is one more of `shapes`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import ALPHAS, Forest, Side, Sum
from pyqmap._training.boosters import Params, max_bins
from pyqmap._training.jobs import thread_map
from pyqmap._training.learner import Floats, Quantiles, Run, Sample
from pyqmap._training.shared.boosting import Booster
from pyqmap._training.shared.export import Exported, combination, export
from pyqmap._training.shared.modes import Modes
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.regression import Regression
from pyqmap._training.shared.spaces import Space
from pyqmap._training.shared.surface import COMMON, DIFFERENCE, Surface
from pyqmap._training.shared.trunk import Trunk, best_space
from pyqmap._training.weighted import weighted_quantiles

_MODES = 12  # that may depend on the features
_SWEEPS = 7
_TREE_SWEEPS = 2, 4
_SLOPE_RANGE = 0.3, 8.0  # of a row's slopes, around the typical ones
_CHUNK = 2048  # rows whose levels stay in the cache


def fit_quantiles(samples: Sequence[Sample], alphas: Floats, user: Params, run: Run) -> Quantiles:
    done = 0.0

    def pause() -> None:
        run.report(done)

    space = best_space(samples, pause)
    pool = Pool(samples, max_bins(user), pause)
    booster = Booster(pool, user, run.seed)
    trunk = Trunk(pool, space.enter(np.concatenate([sample.values for sample in samples])))
    trunk.settle()
    done = 0.1
    trunk.settle(booster)
    # The usual levels lend their strength to the few that a user may ask for.
    levels = np.union1d(alphas, [usual for usual in ALPHAS if np.abs(alphas - usual).min() > 0.02])
    fit = _Fit(trunk, space, levels)
    for sweep in range(_SWEEPS):
        done = 0.25 + 0.7 * sweep / _SWEEPS
        fit.sweep(sweep > 0, booster if sweep in _TREE_SWEEPS else None, run.threads)
    return fit.finish(np.searchsorted(levels, alphas))


class _Fit:
    def __init__(self, trunk: Trunk, space: Space, alphas: Floats) -> None:
        self.trunk, self.space, self.pool = trunk, space, trunk.pool
        pool, pulls = trunk.pool, trunk.pulls()
        self.sizes = pool.by_sample(pool.signed)
        self.base = np.array(
            [weighted_quantiles(pulls[r], pool.signed[r], alphas) for r in pool.rows]
        )
        typical = np.average(self.base, axis=0, weights=self.sizes)
        self.modes = Modes(alphas, typical)
        self.shift, self.stretch = np.einsum("kj,j->k", self.modes.duals[:2], typical)
        self.stretch = max(self.stretch, 0.2)
        self.linked = space.link != "identity"
        self.shapes = {mode: Surface(pool) for mode in range(1 if self.linked else 2, _MODES)}
        self.locating, self.shaping = trunk.precise(), trunk.even
        if self.linked:
            widths = trunk.widths()
            trunk.log_width = Surface(pool, np.log([widths[rows].mean() for rows in pool.rows]))
            ratios = np.maximum(widths / trunk.widths(), 0.2)
            self.shaping = Regression(pool, ratios**-2)
            self.shaping.step(self.shapes[1], self.stretch * (ratios - 1) / pool.signs, True)

    def sweep(self, sheets: bool, booster: Booster | None, threads: int) -> None:
        """One Newton step of every surface."""
        trunk, steps = self.trunk, self._steps()
        widths = trunk.widths()
        tasks = []
        if not self.linked:  # a wider distribution also moves, unless it is centred
            steps[1] /= self.stretch
            steps[0] -= self.shift * steps[1]
            tasks.append(partial(trunk.widen, steps[1], sheets, booster))
        tasks.append(
            partial(self.locating.step, trunk.location, widths * steps[0], sheets, booster)
        )
        for mode, shape in self.shapes.items():
            promising = mode <= 2 or shape.varies(COMMON) or shape.varies(DIFFERENCE)
            grower = booster if promising else None
            tasks.append(partial(self.shaping.step, shape, steps[mode], sheets, grower))
        list(thread_map(lambda task: task(), tasks, threads))

    def _steps(self) -> NDArray[np.float32]:
        """Take the Newton step of `base`, and return `[mode, row]`: what each row asks beyond."""
        modes, pool = self.modes, self.pool
        pulls = np.clip(self.trunk.pulls(), -1e30, 1e30).astype(np.float32)
        duals = modes.duals[:_MODES].astype(np.float32)
        alphas = modes.alphas.astype(np.float32)[:, None]
        least, most = np.outer(_SLOPE_RANGE, modes.slopes).astype(np.float32)[..., None]
        varying = self._varying()
        basis = modes.basis[list(varying)].astype(np.float32)
        steps = np.empty((len(duals), len(pulls)), np.float32)
        for sample, rows in enumerate(pool.rows):
            base, mean = self.base[sample, :, None].astype(np.float32), np.zeros(len(alphas))
            for start in range(rows.start, rows.stop, _CHUNK):
                pool.pause()
                chunk = slice(start, min(start + _CHUNK, rows.stop))
                shapes = np.array([shape.values[chunk] for shape in varying.values()], np.float32)
                quantiles = base + (np.einsum("kj,kn->jn", basis, shapes) if varying else 0)
                local = np.clip(modes.slopes_of(quantiles), least, most)
                moves = local * (alphas - (pulls[chunk] < quantiles))
                steps[:, chunk] = np.einsum("kj,jn->kn", duals, moves)
                mean += np.einsum("jn,n->j", moves, pool.signed[chunk].astype(np.float32))
            mean /= self.sizes[sample]
            self.base[sample] += mean
            steps[:, rows] -= np.einsum("kj,j->k", duals, mean)[:, None]
        return steps

    def _varying(self) -> dict[int, Surface]:
        """The shapes that depend on the features. Their constants move into `base`."""
        for mode, shape in self.shapes.items():
            self.base += np.outer(shape.constants, self.modes.basis[mode])
            shape.values -= self.pool.by_row(shape.constants)
            shape.constants[:] = 0
        return {m: s for m, s in self.shapes.items() if s.varies(COMMON) or s.varies(DIFFERENCE)}

    def finish(self, levels: NDArray[np.intp]) -> Quantiles:
        """Round the surfaces to forests, and fit `base` exactly to what those predict."""
        trunk, pool, modes, varying = self.trunk, self.pool, self.modes, self._varying()
        parts: list[Forest] = []
        location = export(trunk.location, self.locating.weights, parts)
        log_width = export(trunk.log_width, trunk.even.weights, parts)
        shapes = {mode: export(s, self.shaping.weights, parts) for mode, s in varying.items()}

        def offsets(level: int) -> Floats:
            pool.pause()
            terms = (modes.basis[mode, level] * shape.values for mode, shape in varying.items())
            return sum(terms, np.zeros(len(pool.weights)))

        pulls = trunk.pulls()
        for level, alpha in enumerate(modes.alphas):
            left = pulls - offsets(level)
            self.base[:, level] = [
                weighted_quantiles(left[r], pool.signed[r], alpha) for r in pool.rows
            ]
        if len(pool.rows) == 2:
            gap = self.base[1] - self.base[0]
            noise = gap - modes.smoothed(gap, float((1 / self.sizes).sum()))
            self.base += np.outer(self.sizes[::-1] * [1, -1] / self.sizes.sum(), noise)

        first, last = (
            self.space.leave(
                trunk.location.values
                + trunk.widths() * (pool.by_row(self.base[:, level]) + offsets(level))
            )
            for level in levels[[0, -1]]
        )
        sides = [self._side(s, levels, location, log_width, shapes) for s in range(len(pool.rows))]
        return Quantiles(parts, sides, [(first[rows], last[rows]) for rows in pool.rows])

    def _side(
        self,
        sample: int,
        levels: NDArray[np.intp],
        location: Exported,
        log_width: Exported,
        shapes: dict[int, Exported],
    ) -> Side:
        space, base, basis = self.space, self.base[sample], self.modes.basis
        if not self.linked:
            return Side(
                tuple(
                    combination(sample, base[j], [(basis[k, j], s) for k, s in shapes.items()])
                    for j in levels
                ),
                combination(sample, space.origin, [(space.unit, location)]),
                combination(sample, np.log(space.unit), [(1.0, log_width)], "exp"),
            )
        width = space.sign * np.exp(log_width.constants[sample])
        sums = (
            combination(
                sample,
                width * base[j],
                [(space.sign, location), *((width * basis[k, j], s) for k, s in shapes.items())],
                space.link,
            )
            for j in levels
        )
        return Side(tuple(sums), Sum(space.origin), Sum(space.unit))
