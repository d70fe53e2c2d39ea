"""Fit one target: split off its atoms, dither its steps, hand the rest to a learner, add tails."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._model import Part, Side, Stage, Sum, Term, on_atoms
from pyqmap._seeds import generator
from pyqmap._training.bins import without_twins
from pyqmap._training.copies import merged
from pyqmap._training.learner import (
    Floats,
    Learner,
    Marks,
    Place,
    Quantiles,
    Run,
    Sample,
    Shares,
    over_all_rows,
)
from pyqmap._training.resolve import Resolved
from pyqmap._training.rows import Rows
from pyqmap._training.tails import fit_tails
from pyqmap._usable import MIN_ROWS
from pyqmap._weighted import weighted_quantiles

_Edges = tuple[float | None, float | None]


def fit_stage(
    tables: Sequence[Rows],
    controls: Sequence[str],
    chain: Sequence[Resolved],
    learner: Learner,
    alphas: Floats,
    run: Run,
) -> Stage:
    """Fit the last target of `chain` on simulation and data."""
    *earlier, resolved = chain
    samples = _samples(tables, controls, earlier, resolved)
    continua = _continua(samples, resolved)
    if resolved.grid is None:  # on a grid, rows are often equal by chance
        continua = list(map(_merged, continua))
    edges = _edges(continua, resolved)
    rng = np.random.default_rng(run.seed)
    continua = [
        _spread(own, edge, resolved, rng).then(partial(_spread_chunk, edge, resolved, run.seed))
        for own, edge in zip(continua, edges, strict=True)
    ]
    silent = replace(run, report=lambda _: run.report(0))
    shares = [
        _fit_shares(samples, resolved.atoms[: k + 1], learner, silent)
        for k in range(len(resolved.atoms))
    ]
    _refuse_lone_constant(tables, continua, resolved)
    quantiles = _fit_quantiles(continua, learner, alphas, run)
    parts: list[Part] = list(quantiles.parts)
    has_bends = bool(resolved.atoms or resolved.grid) and len(alphas) > 2
    tails, bends = fit_tails(continua, quantiles, alphas, parts, has_bends)
    sums: list[list[Sum]] = [[] for _ in samples]
    for of_atom in shares:
        for own, share in zip(sums, of_atom.sums, strict=True):
            own.append(_renumbered(share, len(parts)))
        parts += of_atom.parts
    sim, data = (
        replace(
            side,
            shares=tuple(sums[index]),
            edges=edges[index],
            tails=tails[index],
            bends=bends[index],
        )
        for index, side in enumerate(quantiles.sides)
    )
    return Stage(
        resolved.target,
        tuple(parts),
        sim,
        data,
        _margins(continua, quantiles),
        resolved.end_atoms,
        resolved.grid.origin if resolved.grid else 0.0,
        atoms_were_named=resolved.were_named,
    )


def _samples(
    tables: Sequence[Rows], controls: Sequence[str], earlier: Sequence[Resolved], resolved: Resolved
) -> list[Sample]:
    """Of each table, the rows that mapping would move."""
    names = [*controls, *(r.target.name for r in earlier)]
    ends = np.cumsum([len(table.weights) for table in tables])
    features = np.empty((ends[-1], len(names)), order="F")
    for column, name in zip(features.T, names, strict=True):
        column[:] = without_twins(np.concatenate([t.columns[name] for t in tables], dtype=float))
    for column, previous in zip(features.T[len(controls) :], earlier, strict=True):
        for atom in previous.atoms:
            column[on_atoms(column, [atom])] = atom  # one value, whatever the column's type
    samples = []
    for table, own in zip(tables, np.split(features, ends[:-1]), strict=True):
        values = table.columns[resolved.target.name].astype(np.float64)
        whole = table.whole and table.whole.then(partial(_from_columns, names, resolved))
        samples.append(_moved(Sample(own, values, table.weights, whole=whole), resolved))
    return samples


def _moved(sample: Sample, resolved: Resolved) -> Sample:
    moved = resolved.in_continuum(sample.values) | on_atoms(sample.values, resolved.atoms)
    return sample if moved.all() else sample.select(moved)


def _from_columns(names: Sequence[str], resolved: Resolved, piece: Any, place: Place) -> Sample:
    """Twins need no care here, since no bin that was cut on the pilot ends between them."""
    columns, weights = piece
    features = np.empty((len(weights), len(names)), order="F")
    for column, name in zip(features.T, names, strict=True):
        column[:] = columns[name]
    values = columns[resolved.target.name].astype(np.float64)
    return _moved(Sample(features, values, weights), resolved)


def _merged(sample: Sample) -> Sample:
    fewer = merged(sample)
    scale = fewer.weights.sum() / sample.weights.sum()
    return fewer.then(lambda rows, _: replace(rows, weights=rows.weights * scale))


def _continua(samples: Sequence[Sample], resolved: Resolved) -> list[Sample]:
    """Each sample off the atoms. One with hardly any such rows borrows the other's."""
    own = [_off(sample, resolved.atoms) for sample in samples]
    usable = [continuum for continuum in own if continuum.weights.sum() > 0]
    if not usable:
        raise ValueError(
            f"the weights of the rows where {resolved.target.name!r} is within its bounds and "
            "off its atoms have a total that is not positive; check the weights"
        )
    largest = max(usable, key=lambda continuum: len(continuum.values))
    return [c if len(c.values) >= MIN_ROWS and c.weights.sum() > 0 else largest for c in own]


def _off(sample: Sample, atoms: Sequence[float]) -> Sample:
    if not atoms:
        return sample
    return sample.select(~on_atoms(sample.values, atoms)).then(lambda rows, _: _off(rows, atoms))


def _edges(continua: Sequence[Sample], resolved: Resolved) -> list[_Edges]:
    n_low, n_high = resolved.end_atoms
    values: list[Any] = [continuum.values for continuum in continua]
    if continua[0].whole and (n_low or n_high):
        found = over_all_rows(continua, lambda _, rows: [[rows.values.min(), rows.values.max()]])
        values = [extremes for (extremes,) in found]
    ends = (np.clip([np.min(own), np.max(own)], *resolved.bounds).tolist() for own in values)
    return [(least if n_low else None, greatest if n_high else None) for least, greatest in ends]


def _spread_chunk(
    edges: _Edges, resolved: Resolved, seed: int, rows: Sample, place: Place
) -> Sample:
    return _spread(rows, edges, resolved, generator(seed, *place))


def _spread(
    continuum: Sample, edges: _Edges, resolved: Resolved, rng: np.random.Generator
) -> Sample:
    """The continuum with its support, and with each point of a grid spread over its step."""
    low, high = (b if e is None else e for b, e in zip(resolved.bounds, edges, strict=True))
    values = np.clip(continuum.values, low, high)
    if resolved.grid:
        step = resolved.grid.step
        values += (rng.random(len(values)) - 0.5) * step
        low, high = low - step / 2, high + step / 2
    return replace(continuum, values=values, support=(low, high), on_grid=bool(resolved.grid))


def _refuse_lone_constant(
    tables: Sequence[Rows], continua: Sequence[Sample], resolved: Resolved
) -> None:
    constant = [np.ptp(continuum.values) == 0 for continuum in continua]
    if not resolved.atoms and any(constant) and not all(constant):
        side = constant.index(True)
        raise ValueError(
            f"{resolved.target.name!r} is constant ({continua[side].values[0]:g}) in "
            f"{tables[side].name} alone, so its events cannot be ranked; check that column"
        )


def _fit_quantiles(
    samples: Sequence[Sample], learner: Learner, alphas: Floats, run: Run
) -> Quantiles:
    """The learner's quantiles, but for a constant sample that constant."""
    varying = [index for index, sample in enumerate(samples) if np.ptp(sample.values) > 0]
    sides = [Side((Sum(),) * len(alphas), Sum(float(s.values[0]))) for s in samples]
    marks = [Marks(*[sample.values] * len(Marks._fields)) for sample in samples]
    if not varying:
        return Quantiles((), sides, marks)
    fitted = learner._quantiles([samples[index] for index in varying], alphas, run)
    for index, side, own in zip(varying, fitted.sides, fitted.marks, strict=True):
        sides[index], marks[index] = side, own
    return Quantiles(
        fitted.parts, sides, marks, fitted.marker if len(varying) == len(samples) else None
    )


def _fit_shares(
    samples: Sequence[Sample], atoms: Sequence[float], learner: Learner, run: Run
) -> Shares:
    """The shares of the last of `atoms`, among the rows that are on none before it.

    They are the learner's, but a constant 0 or 1 for a sample that is never or always on it.
    """

    def flagged(rows: Sample, place: Place | None = None) -> Sample:
        return replace(rows, values=on_atoms(rows.values, atoms[-1:]).astype(np.float64))

    flags = [flagged(_off(sample, atoms[:-1])).then(flagged) for sample in samples]
    totals = [float(flag.weights.sum()) for flag in flags]
    means = [
        float(np.average(flag.values, weights=flag.weights)) if total > 0 else 0.0
        for flag, total in zip(flags, totals, strict=True)
    ]
    sums = [Sum(min(max(mean, 0.0), 1.0)) for mean in means]
    mixed = [index for index, mean in enumerate(means) if 0 < mean < 1]
    mixed = [index for index in mixed if len(flags[index].values) >= MIN_ROWS]
    if not mixed:
        return Shares((), sums)
    fitted = learner._shares([flags[index] for index in mixed], run)
    for index, share in zip(mixed, fitted.sums, strict=True):
        sums[index] = share
    return Shares(fitted.parts, sums)


def _renumbered(total: Sum, first_part: int) -> Sum:
    return replace(total, terms=tuple(Term(first_part + p, c) for p, c in total.terms))


def _margins(samples: Sequence[Sample], quantiles: Quantiles) -> tuple[float, float]:
    """The lengths over which `cdf` runs from the outermost levels or knots to 0 and to 1.

    An exponential tail whose median excess is `m` has the mean excess `m / ln 2`. A flat tail of
    length `2 m / ln 2` has the same.
    """
    values, weights = (
        np.concatenate(a) for a in zip(*((s.values, s.weights) for s in samples), strict=True)
    )
    first, *_, last = map(np.concatenate, zip(*quantiles.marks, strict=True))

    def length(excess: Floats) -> float:
        median = weighted_quantiles(excess[excess > 0], weights[excess > 0], 0.5)
        return float(2 / np.log(2) * np.nan_to_num(median))

    return length(first - values), length(values - last)
