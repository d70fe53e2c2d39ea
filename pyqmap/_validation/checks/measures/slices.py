"""Compare a target in slices of each of its conditions: the controls and the earlier targets.

The KS distances here are of the events' levels in the data's fitted CDF, and not of their values.
That removes what the conditions explain. So a fault stands out even where it is small beside the
target's whole spread, and what the reweighting left of the spectra's difference does not matter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pyqmap._model import Stage, on_atoms
from pyqmap._validation.checks.measures.bands import (
    band_and_error,
    median,
    share_and_error,
    split_by_bin,
)
from pyqmap._validation.checks.measures.labels import distinct_numbers
from pyqmap._validation.checks.measures.limits import Discrepancy, slice_ks
from pyqmap._validation.checks.measures.statistics import binned_ks_distance
from pyqmap._validation.samples.bins import BinWeights, bin_weights, bins_of, equal_weight_ends
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData, Integers, WeightedTable
from pyqmap._weighted import Numbers, Weighted, effective_rows

_LEVEL_BINS = 200
_FEWEST_IN_SLICE = 20  # effective events; with fewer, the formula for the KS noise does not hold


class Slicing:
    """The samples cut into 3 to 10 slices of one column, with equal weights of the data."""

    def __init__(self, samples: BeforeAfterData[WeightedTable], name: str) -> None:
        events = min(effective_rows(sample.weights) for sample in samples)
        n_wanted = int(np.clip(math.sqrt(events) / 15, 3, 10))
        lower_ends = equal_weight_ends(samples.data[name], n_wanted)
        self.name, self.size = name, len(lower_ends) + 1
        self.bins = samples.map(lambda sample: bins_of(sample.columns[name], lower_ends))
        rows = spaced_rows(len(samples.data), PICTURE_ROWS)
        pieces = split_by_bin(samples.data[name].select(rows), self.bins.data[rows], self.size)
        self.centres = np.array([median(piece) for piece in pieces])
        ends = distinct_numbers(lower_ends)
        spans = [f"{low} ≤ {name} < {high}" for low, high in pairwise(ends)]
        self.labels = [f"{name} < {ends[0]}", *spans, f"{name} ≥ {ends[-1]}"] if ends else [name]
        for index, piece in enumerate(pieces):
            if len(piece.values) > 1 and np.ptp(piece.values) == 0:
                self.labels[index] = f"{name} = {piece.values[0]:g}"


@dataclass(frozen=True)
class SlicedTarget:
    """A target in the slices of one condition."""

    condition: str
    centres: Numbers  # (slices,): the condition's median
    labels: list[str]  # what each slice holds
    bands: BeforeAfterData[Numbers]  # (slices, 3): the quantiles at BAND, off any atom
    errors: BeforeAfterData[Numbers]  # of those
    atom_shares: BeforeAfterData[Numbers] | None  # (slices, 2): the share on atoms, and its error
    ks: list[Discrepancy | None]  # None where a sample has too few events


def compare_in_slices(
    stage: Stage,
    samples: BeforeAfterData[WeightedTable],
    levels: BeforeAfterData[Weighted],
    slicings: Sequence[Slicing],
) -> tuple[Discrepancy, list[SlicedTarget]]:
    """The KS distance of the levels over all events, and the target in each slicing."""
    n_slices = 1 + sum(slicing.size for slicing in slicings)
    level_bins = levels.map(
        lambda own: np.minimum(own.values * _LEVEL_BINS, _LEVEL_BINS - 1).astype(np.uint16)
    )
    before, after, data = (
        bin_weights(bins, sample.weights, _LEVEL_BINS)
        for bins, sample in zip(level_bins, samples, strict=True)
    )
    overall = slice_ks(binned_ks_distance(before, data), binned_ks_distance(after, data), n_slices)
    sliced = []
    for slicing in slicings:
        histograms = [
            _level_histograms(bins, slices, slicing.size, sample.weights)
            for bins, slices, sample in zip(level_bins, slicing.bins, samples, strict=True)
        ]
        ks = [_ks(BeforeAfterData(*own), n_slices) for own in zip(*histograms, strict=True)]
        sliced.append(_sliced_target(stage, samples, slicing, ks))
    return overall, sliced


def _level_histograms(
    level_bins: Integers, slices: Integers, n_slices: int, weights: Numbers
) -> list[BinWeights]:
    """One sample's histogram of the levels in each slice."""
    joint = bin_weights(slices * _LEVEL_BINS + level_bins, weights, n_slices * _LEVEL_BINS)
    shape = n_slices, _LEVEL_BINS
    return list(map(BinWeights, joint.weights.reshape(shape), joint.squares.reshape(shape)))


def _ks(histograms: BeforeAfterData[BinWeights], n_slices: int) -> Discrepancy | None:
    """One slice's distances. That before the correction is NaN if only its events are too few."""
    before, after, data = histograms
    if not (_has_enough(after) and _has_enough(data)):
        return None
    corrected = binned_ks_distance(after, data)
    if _has_enough(before):
        return slice_ks(binned_ks_distance(before, data), corrected, n_slices)
    return slice_ks(corrected._replace(value=math.nan), corrected, n_slices)


def _has_enough(histogram: BinWeights) -> bool:
    return bool(histogram.weights.sum() > math.sqrt(_FEWEST_IN_SLICE * histogram.squares.sum()))


def _sliced_target(
    stage: Stage,
    samples: BeforeAfterData[WeightedTable],
    slicing: Slicing,
    ks: list[Discrepancy | None],
) -> SlicedTarget:
    bands, errors, atom_shares = [], [], []
    for sample, bins in zip(samples, slicing.bins, strict=True):
        rows = spaced_rows(len(sample), PICTURE_ROWS)
        pieces = split_by_bin(sample[stage.target.name].select(rows), bins[rows], slicing.size)
        continua = [piece.select(~on_atoms(piece.values, stage.atoms)) for piece in pieces]
        if stage.grid:
            # Spread the values over their cells, or each quantile would jump from point to point.
            rng = np.random.default_rng(0)
            continua = [
                Weighted(stage.grid.spread(values, rng.random(len(values))), weights)
                for values, weights in continua
            ]
        found = np.array([band_and_error(continuum) for continuum in continua])
        bands.append(found[:, 0])
        errors.append(found[:, 1])
        shares = [share_and_error(on_atoms(own, stage.atoms), weights) for own, weights in pieces]
        atom_shares.append(np.array(shares))
    return SlicedTarget(
        condition=slicing.name,
        centres=slicing.centres,
        labels=slicing.labels,
        bands=BeforeAfterData(*bands),
        errors=BeforeAfterData(*errors),
        atom_shares=BeforeAfterData(*atom_shares) if stage.atoms else None,
        ks=ks,
    )
