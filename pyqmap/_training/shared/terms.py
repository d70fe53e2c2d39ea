"""Tables over the bins of one feature (a curve) or two (a sheet), and their priors.

A prior is a matrix `F` with a row for each bin: a curve is `F @ θ` for standard normal `θ`, and a
sheet is `F @ θ @ G.T`. Each term has several priors, and the evidence chooses among them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.bins import Bins
from pyqmap._training.learner import Floats

_CURVE_WAVES = 40
_SHEET_WAVES = 6
_MAX_CELLS = 2025  # as a tree, a sheet must still fit the kernels' fast layout
_EDGE_ROWS = 25
_ROWS_PER_CELL = 16


@dataclass(frozen=True)
class Term:
    """A curve is a sheet whose second axis has one bin."""

    features: tuple[int, ...]
    thresholds: tuple[Floats, ...]  # for each of the features
    cells: NDArray[np.uint16]  # of each row: first bin * second axis's length + second bin
    first: Floats  # [prior, bin, coefficient], padded with zeros
    second: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.shape[1], self.second.shape[1]

    def without_main_effects(self, weights: Floats) -> Self:
        """A sheet whose factors have mean zero under `weights`, so it does not rival the curves."""
        if len(self.features) == 1 or not weights.any():
            return self
        shares = weights.reshape(self.shape) / weights.sum()
        first, second = (
            priors - np.einsum("a,pai->pi", shares.sum(other), priors)[:, None]
            for priors, other in ((self.first, 1), (self.second, 0))
        )
        return replace(self, first=first, second=second)

    def flat_beyond(self, rows: Floats) -> Self:
        """The term with priors that are constant at each end, where `rows` has only a few."""
        axes = []
        for priors, other in (self.first, 1), (self.second, 0):
            sums = np.cumsum(rows.reshape(self.shape).sum(other))
            few = min(_EDGE_ROWS, 0.02 * sums[-1])
            low, high = np.searchsorted(sums, [few, sums[-1] - few])
            axes.append(priors[:, np.clip(np.arange(len(sums)), low, high)])
        return replace(self, first=axes[0], second=axes[1])


def curve(bins: Bins, features: tuple[int, ...]) -> Term:
    """Straight, smooth or rough, in the feature itself, its bin number or its absolute value."""
    (feature,) = features
    thresholds = bins.thresholds[feature]
    centres, numbers = _centres(thresholds), np.arange(len(thresholds) + 1.0)
    priors = [_line(centres)]
    if len(centres) > 2:
        kinds = [(centres, 2.5), (numbers, 2.0), (numbers, 1.0), (numbers, 0.0)]
        if centres[0] < 0 < centres[-1]:  # detectors are often symmetric about zero
            kinds += (np.abs(centres), 2.0), (np.abs(centres), 1.0)
        priors += [_waves(places, _CURVE_WAVES, decay) for places, decay in kinds]
    flat = np.ones((len(priors), 1, 1))
    return Term(features, (thresholds,), bins.codes[feature], _stacked(priors), flat)


def sheet(bins: Bins, features: tuple[int, ...]) -> Term:
    """The interaction of two features, on coarser bins."""
    budget = min(_MAX_CELLS, max(bins.codes.shape[1] // _ROWS_PER_CELL, 9))
    sizes = [len(bins.thresholds[feature]) + 1 for feature in features]
    most = budget // min(*sizes, int(budget**0.5))
    cells, thresholds, priors = np.zeros(bins.codes.shape[1], np.uint16), [], []
    for feature, size in zip(features, sizes, strict=True):
        coarse = np.arange(size) * min(size, most) // size
        cuts = bins.thresholds[feature][np.diff(coarse) > 0]
        cells = cells * np.uint16(len(cuts) + 1) + coarse.astype(np.uint16)[bins.codes[feature]]
        thresholds.append(cuts)
        priors.append(_stacked([_axis(cuts, decay) for decay in (2.5, 0.75)]))
    return Term(features, tuple(thresholds), cells, *priors)


def _axis(thresholds: Floats, decay: float) -> Floats:
    """One factor of a sheet's prior."""
    centres = _centres(thresholds)
    places = _line(centres)[:, 0] + np.linspace(0, 1, len(centres))
    factor = _waves(places, _SHEET_WAVES, decay)
    if centres[0] < 0 < centres[-1] and len(centres) > 2:
        factor = np.hstack([factor, 2 * _line(np.abs(centres))])
    return factor


def _centres(thresholds: Floats) -> Floats:
    """A place for each bin, such that no sentinel or far tail squeezes the rest together."""
    if len(thresholds) < 2:
        return np.arange(len(thresholds) + 1.0)
    gaps = np.diff(thresholds)
    middle, half = len(gaps) // 2, thresholds[len(gaps) // 2]
    gaps = np.minimum(gaps, 20 * np.median(gaps))
    edges = np.cumsum([-gaps[0], gaps[0], *gaps, gaps[-1]])
    edges += half - edges[middle + 1]
    return np.asarray((edges[1:] + edges[:-1]) / 2)


def _line(places: Floats) -> Floats:
    return np.asarray((places - places.min()) / (np.ptp(places) or 1.0))[:, None]


def _waves(places: Floats, count: int, decay: float) -> Floats:
    line, waves = _line(places), np.arange(1.0, min(count, len(places) - 1) + 1)
    parabola = (2 * line - 1) ** 2 / max(decay, 1)
    return np.hstack([3 * line, parabola, np.cos(np.pi * line * waves) / waves**decay])


def _stacked(priors: Sequence[Floats]) -> Floats:
    width = max(prior.shape[1] for prior in priors)
    return np.array([np.pad(prior, ((0, 0), (0, width - prior.shape[1]))) for prior in priors])
