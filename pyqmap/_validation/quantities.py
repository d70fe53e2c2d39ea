"""Compare one column between the samples: as a whole, and a target also in slices."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Stage, on_atoms
from pyqmap._validation.binning import axis_for, bins_of, cuts
from pyqmap._validation.findings import (
    BAND,
    Flatness,
    Histogram,
    Profile,
    Quantity,
    Shifts,
    TargetFindings,
)
from pyqmap._validation.samples import Samples
from pyqmap._validation.statistics import (
    Floats,
    Indices,
    Sums,
    Three,
    bin_sums,
    binned_distance,
    distance,
    thinned,
)
from pyqmap._validation.tails import tails
from pyqmap._validation.text import distinct_numbers
from pyqmap._validation.verdicts import Check, slice_check, whole_check
from pyqmap._weighted import Weighted, effective_rows, weighted_quantiles

PICTURE_ROWS = 500_000  # of each sample, for quantiles and correlations
_LEVEL_BINS = 200
_SPIKE = 0.005  # the share of the data from which one value is worth a note
_MIN_IN_SLICE = 20  # effective events, below which the KS distance's law does not hold


def quantity(
    name: str, columns: Three[Weighted], n_judged: int, atoms: Sequence[float] = ()
) -> Quantity:
    """Compare a whole column. `n_judged` columns get a verdict; pass 0 if this is not one."""
    check = whole_check(
        distance(columns.before, columns.data), distance(columns.after, columns.data)
    )
    events = min(effective_rows(column.weights) for column in columns)
    axis = axis_for([column.values for column in columns], events, atoms)
    sums = Three(*(bin_sums(axis.bins(c.values), c.weights, axis.size) for c in columns))
    return Quantity(
        name, check, Histogram(axis, sums), tails(columns, n_judged, atoms) if n_judged else []
    )


class Slicing:
    """The samples cut into slices of equal weight in one column."""

    def __init__(self, samples: Samples, name: str) -> None:
        events = min(effective_rows(sample.weights) for sample in samples)
        lower_ends = cuts(samples.data[name], int(np.clip(math.sqrt(events) / 15, 3, 10)))
        self.name, self.size = name, len(lower_ends) + 1
        self.bins = Three(*(bins_of(sample.columns[name], lower_ends) for sample in samples))
        rows = thinned(len(samples.data), PICTURE_ROWS)
        pieces = _split(samples.data[name].select(rows), self.bins.data[rows], self.size)
        self.centres = np.array([_median(piece) for piece in pieces])
        ends = distinct_numbers(lower_ends)
        spans = [f"{low} ≤ {name} < {high}" for low, high in pairwise(ends)]
        self.labels = [f"{name} < {ends[0]}", *spans, f"{name} ≥ {ends[-1]}"] if ends else [name]
        for index, piece in enumerate(pieces):
            if len(piece.values) > 1 and np.ptp(piece.values) == 0:
                self.labels[index] = f"{name} = {piece.values[0]:g}"


def target_findings(
    stage: Stage,
    samples: Samples,
    levels: Three[Floats],
    slicings: Sequence[Slicing],
    flatness: dict[str, Flatness],
    shifts: Shifts,
    n_judged: int,
) -> TargetFindings:
    """`levels` are the events' places in the fitted distribution of the data.

    Slices compare these and not the values. That removes what the conditions explain, so a fault
    stands out even where it is small beside the target's whole spread, and what is left of the
    difference between the controls' spectra does not matter.
    """
    name = stage.target.name
    whole = quantity(name, Three(*(sample[name] for sample in samples)), n_judged, stage.atoms)
    places = Three(*map(Weighted, levels, (sample.weights for sample in samples)))
    level_bins = [np.minimum(u * _LEVEL_BINS, _LEVEL_BINS - 1).astype(np.uint16) for u in levels]
    n_slices = 1 + sum(slicing.size for slicing in slicings)
    before, after, data = (
        bin_sums(bins, sample.weights, _LEVEL_BINS)
        for bins, sample in zip(level_bins, samples, strict=True)
    )
    overall = slice_check(binned_distance(before, data), binned_distance(after, data), n_slices)
    profiles = [
        _profile(stage, samples, slicing, _checks(samples, level_bins, slicing, n_slices))
        for slicing in slicings
    ]
    return TargetFindings(
        name,
        whole.check,
        whole.histogram,
        whole.tails,
        atoms=stage.atoms,
        conditional_tails=tails(places, n_judged) if slicings or stage.atoms else [],
        profiles=profiles,
        levels=overall,
        flatness=flatness,
        shifts=shifts,
        spike=None if stage.step else _spike(stage, samples),
    )


def _spike(stage: Stage, samples: Samples) -> tuple[float, float] | None:
    """The data's commonest value off the atoms, if the corrected sample has much less of it."""
    after, data = (s.columns[stage.target.name][thinned(len(s), PICTURE_ROWS)] for s in samples[1:])
    values, counts = np.unique(data[~on_atoms(data, stage.atoms)], return_counts=True)
    if counts.max(initial=0) < max(_SPIKE * len(data), _MIN_IN_SLICE):
        return None
    value, share = values[counts.argmax()], counts.max() / len(data)
    return (float(value), float(share)) if np.mean(after == value) < 0.8 * share else None


def _checks(
    samples: Samples, level_bins: Sequence[Indices], slicing: Slicing, n_slices: int
) -> list[Check | None]:
    tables = []
    for sample, levels, slices in zip(samples, level_bins, slicing.bins, strict=True):
        sums = bin_sums(slices * _LEVEL_BINS + levels, sample.weights, slicing.size * _LEVEL_BINS)
        rows = (array.reshape(slicing.size, _LEVEL_BINS) for array in sums)
        tables.append([Sums(*row) for row in zip(*rows, strict=True)])
    checks: list[Check | None] = []
    for before, after, data in zip(*tables, strict=True):
        if not (_enough(after) and _enough(data)):
            checks.append(None)
            continue
        check = slice_check(
            binned_distance(before if _enough(before) else after, data),
            binned_distance(after, data),
            n_slices,
        )
        checks.append(check if _enough(before) else check._replace(before=math.nan))
    return checks


def _enough(sums: Sums) -> bool:
    return bool(sums.weights.sum() > math.sqrt(_MIN_IN_SLICE * sums.squares.sum()))


def _profile(
    stage: Stage, samples: Samples, slicing: Slicing, checks: list[Check | None]
) -> Profile:
    bands, errors, shares = [], [], []
    for sample, bins in zip(samples, slicing.bins, strict=True):
        rows = thinned(len(sample), PICTURE_ROWS)
        pieces = _split(sample[stage.target.name].select(rows), bins[rows], slicing.size)
        continua = [piece.select(~on_atoms(piece.values, stage.atoms)) for piece in pieces]
        if (
            grid := stage.grid
        ):  # spread over the step, or each quantile would only jump between points
            rng = np.random.default_rng(0)
            continua = [
                Weighted(grid.spread(values, rng.random(len(values))), weights)
                for values, weights in continua
            ]
        found = np.array([_band(continuum) for continuum in continua])
        bands.append(found[:, 0])
        errors.append(found[:, 1])
        shares.append(
            np.array([_share(on_atoms(p.values, stage.atoms), p.weights) for p in pieces])
        )
    atom_shares = None if not stage.atoms else Three(*shares)
    return Profile(
        slicing.name,
        slicing.centres,
        slicing.labels,
        Three(*bands),
        Three(*errors),
        atom_shares,
        checks,
    )


def _band(sample: Weighted) -> Floats:
    """The quantiles at BAND, and how far one binomial error in the level moves them."""
    band = np.array(BAND)
    spread = np.sqrt(band * (1 - band) / max(effective_rows(sample.weights), 1))
    low, middle, high = weighted_quantiles(
        *sample, np.clip([band - spread, band, band + spread], 0, 1)
    )
    return np.array([middle, (high - low) / 2])


def _share(flags: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    total = weights.sum()
    if not total > 0:
        return math.nan, math.nan
    share = weights[flags].sum() / total
    return float(share), float(np.sqrt(np.square(weights * (flags - share)).sum()) / total)


def shifts_of(stage: Stage, samples: Samples) -> Shifts:
    rows = thinned(len(samples.before), PICTURE_ROWS)
    before, after = (sample[stage.target.name].select(rows) for sample in samples[:2])
    was, now = on_atoms(before.values, stage.atoms), on_atoms(after.values, stage.atoms)
    onto, off = (_share(moved, before.weights)[0] for moved in (now & ~was, was & ~now))
    before, after = before.select(~was & ~now), after.select(~was & ~now)
    shift = Weighted(after.values.astype(np.float64) - before.values, before.weights)
    lower_ends = cuts(before, 20)
    bins, size = bins_of(before.values, lower_ends), len(lower_ends) + 1
    centres = np.array([_median(piece) for piece in _split(before, bins, size)])
    bands = np.array([weighted_quantiles(*piece, BAND) for piece in _split(shift, bins, size)])
    sizes = Weighted(np.abs(shift.values), shift.weights)
    return Shifts(_median(shift), _median(sizes), centres, bands, onto, off)


def _median(sample: Weighted) -> float:
    return float(weighted_quantiles(*sample, 0.5))


def _split(sample: Weighted, bins: Indices, size: int) -> list[Weighted]:
    order = np.argsort(bins, kind="stable")
    ends = np.cumsum(np.bincount(bins, minlength=size))
    return [sample.select(rows) for rows in np.split(order, ends[:-1])]
