"""All quantiles of all samples at once, and Newton steps on their pinball loss.

In the target's space, sample `s` has at level `j` the quantile

    location + width * (base[s, j] + Σ basis[k, j] * shapes[k])

where `location`, `log(width)` and each of `shapes` is a surface. A model cannot multiply behind a
link, so there `width` is a constant for each sample and the stretch is one more of `shapes`.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.jobs import thread_map
from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import Booster
from pyqmap._training.shared.modes import Modes
from pyqmap._training.shared.regression import Regression
from pyqmap._training.shared.surface import Surface
from pyqmap._training.shared.trunk import Trunk
from pyqmap._training.weighted import weighted_quantiles

Singles = NDArray[np.float32]

_MODES = 12  # that may depend on the features
_LOOKAHEAD = 3  # modes that are tried beyond the finest that does
_MAX_SLOPE = 8.0  # of a row, over the typical one
_WINDOW = 0.04  # in which a quantile's density is counted, times alpha (1 - alpha)
_MAX_HALVINGS = 5
_SLACK = 20.0  # in loss times rows: dropping a doubtful term may cost this much
_CHUNK = 2048  # rows whose levels stay in the cache


class Ladder:
    def __init__(self, trunk: Trunk, alphas: Floats, linked: bool) -> None:
        self.trunk, self.pool, self.linked = trunk, trunk.pool, linked
        pool, pulls = trunk.pool, trunk.pulls()
        self.sizes = pool.by_sample(pool.signed)
        self.base = np.array(
            [weighted_quantiles(pulls[r], pool.signed[r], alphas) for r in pool.rows]
        )
        self.modes = Modes(alphas, np.average(self.base, axis=0, weights=self.sizes))
        self.shapes = {mode: Surface(pool) for mode in range(1 if linked else 2, _MODES)}
        self.locating, self.shaping = trunk.precise(), trunk.even
        widths = trunk.widths()
        self._loss_weights = pool.signed / widths
        self._places = trunk.location.values + widths * np.clip(pulls, -1e8, 1e8)
        if linked:
            trunk.log_width = Surface(pool, np.log([widths[rows].mean() for rows in pool.rows]))
            ratios = widths / trunk.widths()
            self.shaping = Regression(pool, np.maximum(ratios, 0.2) ** -2)
            self.shaping.step(self.shapes[1], self.modes.stretch * (ratios - 1) / pool.signs, True)
        self._loss = self._pinball_loss()

    def varying(self) -> dict[int, Surface]:
        """The shapes that depend on the features. The others are zero."""
        return {mode: shape for mode, shape in self.shapes.items() if shape.varies}

    def sweep(self, sheets: bool, booster: Booster | None, threads: int) -> float:
        """One Newton step of every surface, halved while that helps. Returns the fall in loss."""
        surfaces = [self.trunk.location, self.trunk.log_width, *self.shapes.values()]
        before, base, start = [surface.copy() for surface in surfaces], self.base.copy(), self._loss
        list(thread_map(lambda task: task(), self._tasks(sheets, booster), threads))

        def move_back(share: float) -> float:
            self.base += share * (base - self.base)
            for surface, old in zip(surfaces, before, strict=True):
                surface.move_back(old, share)
            return self._pinball_loss()

        slack = _SLACK / self.sizes.sum()
        self._loss = self._pinball_loss()
        for _ in range(_MAX_HALVINGS):
            if abs(self._loss - start) < slack:
                break
            longer, self._loss = self._loss, move_back(0.5)
            if self._loss > longer - slack and longer < start:
                self._loss = move_back(-1.0)
                break
        if self._loss > start + slack:
            self._loss = move_back(1.0)
        self._fold_constants()
        return start - self._loss

    def _tasks(self, sheets: bool, booster: Booster | None) -> list[Callable[[], None]]:
        trunk, steps = self.trunk, self._steps()
        tasks: list[Callable[[], None]] = []
        if not self.linked:  # a wider distribution also moves, unless it is centred
            steps[1] /= self.modes.stretch
            steps[0] -= self.modes.shift * steps[1]
            tasks.append(partial(trunk.widen, steps[1], sheets, booster))
        moves = trunk.widths() * steps[0]
        tasks.append(partial(self.locating.step, trunk.location, moves, sheets, booster))
        finest = max(self.varying(), default=1) + _LOOKAHEAD
        for mode, shape in self.shapes.items():
            if mode > finest:
                break
            grower = booster if mode <= 2 or shape.varies else None
            tasks.append(partial(self.shaping.step, shape, steps[mode], sheets, grower))
        return tasks

    def _fold_constants(self) -> None:
        for mode, shape in self.shapes.items():
            self.base += np.outer(shape.constants, self.modes.basis[mode])
            shape.values -= self.pool.by_row(shape.constants)
            shape.constants[:] = 0

    def _chunks(self, sample: int) -> Iterator[tuple[slice, Singles]]:
        """Some of a sample's rows, and `[level, row]`: the quantiles of their pulls."""
        rows, varying = self.pool.rows[sample], self.varying()
        basis = self.modes.basis[list(varying)].astype(np.float32)
        base = self.base[sample].copy()
        for mode in self.shapes.keys() - varying.keys():
            base += self.shapes[mode].constants[sample] * self.modes.basis[mode]
        for start in range(rows.start, rows.stop, _CHUNK):
            self.pool.pause()
            chunk = slice(start, min(start + _CHUNK, rows.stop))
            shapes = np.array([shape.values[chunk] for shape in varying.values()], np.float32)
            offsets = np.einsum("kj,kn->jn", basis, shapes.reshape(len(basis), chunk.stop - start))
            yield chunk, offsets + base.astype(np.float32)[:, None]

    def _pinball_loss(self) -> float:
        """Near its least, half of the mean square error in widths, plus a constant."""
        modes, widths = self.modes, self.trunk.widths()
        pulls = (self._places - self.trunk.location.values) / widths
        weights, by_level = self._loss_weights * widths, modes.metric * modes.slopes
        total = 0.0
        for sample in range(len(self.sizes)):
            for chunk, quantiles in self._chunks(sample):
                gaps = pulls[chunk] - quantiles
                losses = np.einsum("j,jn->n", by_level * modes.alphas, gaps)
                losses -= np.einsum("j,jn->n", by_level, np.minimum(gaps, 0, out=gaps))
                total += np.einsum("n,n", losses, weights[chunk])
        return float(total / self.sizes.sum())

    def _steps(self) -> Floats:
        """Take the Newton step of `base`, and return `[mode, row]`: what each row asks beyond."""
        modes, pool = self.modes, self.pool
        pulls = np.clip(self.trunk.pulls(), -1e30, 1e30).astype(np.float32)
        alphas = modes.alphas.astype(np.float32)[:, None]
        steps = np.empty((_MODES, len(pulls)))
        for sample, rows in enumerate(pool.rows):
            damping = self._damping(sample, pulls)
            duals = (modes.duals[:_MODES] * damping).astype(np.float32)
            mean = np.zeros(len(alphas))
            for chunk, quantiles in self._chunks(sample):
                moves = self._slopes(quantiles) * (alphas - (pulls[chunk] < quantiles))
                steps[:, chunk] = np.einsum("kj,jn->kn", duals, moves)
                mean += np.einsum("jn,n->j", moves, pool.signed[chunk].astype(np.float32))
            mean /= self.sizes[sample]
            self.base[sample] += damping * mean
            steps[:, rows] -= np.einsum("kj,j->k", duals, mean)[:, None]
        return steps

    def _slopes(self, quantiles: Singles) -> Singles:
        limits = self.modes.least_slopes, _MAX_SLOPE * self.modes.slopes
        least, most = np.array(limits, np.float32)[..., None]
        return np.asarray(np.minimum(np.maximum(self.modes.slopes_of(quantiles), least), most))

    def _damping(self, sample: int, pulls: Singles) -> Floats:
        """For each level, how to shorten steps where rows crowd more than the slopes say."""
        alphas = self.modes.alphas
        windows = _WINDOW * alphas * (1 - alphas)
        near, rows = np.zeros(len(alphas)), 0
        for chunk, quantiles in self._chunks(sample):
            reach = self._slopes(quantiles) * windows.astype(np.float32)[:, None]
            near += (np.abs(pulls[chunk] - quantiles) < reach).sum(axis=1)
            rows += chunk.stop - chunk.start
        return np.asarray(1 / np.maximum((near - 2 * np.sqrt(near)) / (2 * windows * rows), 1))
