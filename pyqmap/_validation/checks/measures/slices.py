"""Compare a target in slices of each of its conditions: the controls and the earlier targets.

The KS distances here are of the events' levels in the data's fitted CDF, and not of their values.
That removes what the conditions explain. So a fault stands out even where it is small beside the
target's whole spread, and what the reweighting left of the spectra's difference does not matter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._model import Stage, on_atoms
from pyqmap._validation.checks.measures.bands import (
    band_and_error,
    share_and_error,
    split_by_bin,
)
from pyqmap._validation.checks.measures.limits import Discrepancy, slice_ks
from pyqmap._validation.checks.measures.slicing import FEWEST_IN_SLICE, MOST_SHOWN, Slicing
from pyqmap._validation.checks.measures.statistics import binned_ks_distance
from pyqmap._validation.samples.bins import BinWeights, bin_weights
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData, Integers, WeightedTable
from pyqmap._weighted import Numbers, Weighted

_LEVEL_BINS = 200
_TOO_FEW_EVENTS = Discrepancy(math.nan, math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class SlicedTarget:
    """A target in the slices of one condition. Of very many, it has the worst."""

    condition: str
    centres: Numbers  # (slices,): the condition's median
    labels: list[str]  # what each slice holds
    ticks: list[str] | None  # the value of each, unless they are ranges
    bands: BeforeAfterData[Numbers]  # (slices, 3): the quantiles at BAND, off any atom
    errors: BeforeAfterData[Numbers]  # of those
    atom_shares: BeforeAfterData[Numbers] | None  # (slices, 2): the share on atoms, and its error
    ks: list[Discrepancy]  # NaN where a sample has too few events


def compare_in_slices(
    stage: Stage,
    samples: BeforeAfterData[WeightedTable],
    levels: BeforeAfterData[Weighted],
    slicings: Sequence[Slicing],
) -> tuple[list[tuple[str, Discrepancy]], list[SlicedTarget]]:
    """Each slice's label and KS distance, all events first, and what to draw of each slicing."""
    # Very many slices share the false alarms of a few, so that they blunt no other test.
    n_slices = 1 + sum(min(slicing.size, MOST_SHOWN) for slicing in slicings)
    level_bins = levels.map(
        lambda own: np.minimum(own.values * _LEVEL_BINS, _LEVEL_BINS - 1).astype(np.uint16)
    )
    before, after, data = (
        bin_weights(bins, sample.weights, _LEVEL_BINS)
        for bins, sample in zip(level_bins, samples, strict=True)
    )
    overall = slice_ks(binned_ks_distance(before, data), binned_ks_distance(after, data), n_slices)
    distances, sliced = [("all events", overall)], []
    for slicing in slicings:
        histograms = [
            _level_histograms(bins, slices, slicing.size, sample.weights)
            for bins, slices, sample in zip(level_bins, slicing.bins, samples, strict=True)
        ]
        n_tests = n_slices * math.ceil(slicing.size / MOST_SHOWN) if slicing.ticks else n_slices
        ks = [_ks(BeforeAfterData(*own), n_tests) for own in zip(*histograms, strict=True)]
        if slicing.is_extra and not any(own.verdict == "fail" for own in ks):
            continue
        distances += zip(slicing.labels, ks, strict=True)
        if slicing.ticks and slicing.size > MOST_SHOWN:
            strains = [own.strain for own in ks]
            worst = sorted(np.argsort(strains, kind="stable")[-MOST_SHOWN:].tolist())
            slicing, ks = slicing.only(worst), [ks[index] for index in worst]
        sliced.append(_sliced_target(stage, samples, slicing, ks))
    return distances, sliced


def _level_histograms(
    level_bins: Integers, slices: Integers, n_slices: int, weights: Numbers
) -> list[BinWeights]:
    """One sample's histogram of the levels in each slice. Some rows may lie beyond the last."""
    joint = bin_weights(slices * _LEVEL_BINS + level_bins, weights, (n_slices + 1) * _LEVEL_BINS)
    by_slice = (sums.reshape(-1, _LEVEL_BINS)[:n_slices] for sums in joint)
    return list(map(BinWeights, *by_slice))


def _ks(histograms: BeforeAfterData[BinWeights], n_slices: int) -> Discrepancy:
    """One slice's distances. That before the correction is NaN if only its events are too few."""
    before, after, data = histograms
    if not (_has_enough(after) and _has_enough(data)):
        return _TOO_FEW_EVENTS
    corrected = binned_ks_distance(after, data)
    if _has_enough(before):
        return slice_ks(binned_ks_distance(before, data), corrected, n_slices)
    return slice_ks(corrected._replace(value=math.nan), corrected, n_slices)


def _has_enough(histogram: BinWeights) -> bool:
    return bool(histogram.weights.sum() > math.sqrt(FEWEST_IN_SLICE * histogram.squares.sum()))


def _sliced_target(
    stage: Stage,
    samples: BeforeAfterData[WeightedTable],
    slicing: Slicing,
    ks: list[Discrepancy],
) -> SlicedTarget:
    bands, errors, atom_shares = [], [], []
    for sample, bins in zip(samples, slicing.bins, strict=True):
        rows = spaced_rows(len(sample), PICTURE_ROWS)
        pieces = split_by_bin(sample[stage.target.name].select(rows), bins[rows], slicing.size)
        continua = [piece.select(~on_atoms(piece.values, stage.own.atoms)) for piece in pieces]
        if stage.own.grid:
            # Spread the values over their cells, or each quantile would jump from point to point.
            rng = np.random.default_rng(0)
            continua = [
                Weighted(stage.own.grid.spread(values, rng.random(len(values))), weights)
                for values, weights in continua
            ]
        found = np.array([band_and_error(continuum) for continuum in continua])
        bands.append(found[:, 0])
        errors.append(found[:, 1])
        shares = [
            share_and_error(on_atoms(own, stage.own.atoms), weights) for own, weights in pieces
        ]
        atom_shares.append(np.array(shares))
    return SlicedTarget(
        condition=slicing.name,
        centres=slicing.centres,
        labels=slicing.labels,
        ticks=slicing.ticks,
        bands=BeforeAfterData(*bands),
        errors=BeforeAfterData(*errors),
        atom_shares=BeforeAfterData(*atom_shares) if stage.own.atoms else None,
        ks=ks,
    )
