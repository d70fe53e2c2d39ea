"""Fit one target: split off its atoms, dither its steps, hand the rest to a learner, add tails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._model import Part, Side, Stage, Sum, Term, on_atoms
from pyqmap._training.bins import without_twins
from pyqmap._training.copies import merged
from pyqmap._training.learner import Floats, Learner, Marks, Quantiles, Run, Sample, Shares
from pyqmap._training.resolve import Resolved
from pyqmap._training.rows import Rows
from pyqmap._training.tails import fit_tails
from pyqmap._training.tails.bends import fit_bends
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
        continua = list(map(merged, continua))
    edges = [_edges(continuum, resolved) for continuum in continua]
    rng = np.random.default_rng(run.seed)
    continua = [_spread(c, edge, resolved, rng) for c, edge in zip(continua, edges, strict=True)]
    silent = replace(run, report=lambda _: run.report(0))
    shares = [
        _fit_shares(samples, resolved.atoms[: k + 1], learner, silent)
        for k in range(len(resolved.atoms))
    ]
    _refuse_lone_constant(tables, continua, resolved)
    quantiles = _fit_quantiles(continua, learner, alphas, run)
    parts: list[Part] = list(quantiles.parts)
    tails = fit_tails(continua, quantiles.marks, alphas, parts)
    draws = resolved.atoms or resolved.grid
    bends = fit_bends(continua, quantiles.marks) if draws and len(alphas) > 2 else [(1.0, 1.0)] * 2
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
        sample = Sample(own, values, table.weights)
        moved = resolved.in_continuum(values) | on_atoms(values, resolved.atoms)
        samples.append(sample if moved.all() else sample.select(moved))
    return samples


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
    return sample.select(~on_atoms(sample.values, atoms)) if atoms else sample


def _edges(continuum: Sample, resolved: Resolved) -> _Edges:
    least, greatest = np.clip([continuum.values.min(), continuum.values.max()], *resolved.bounds)
    n_low, n_high = resolved.end_atoms
    return float(least) if n_low else None, float(greatest) if n_high else None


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
    return Quantiles(fitted.parts, sides, marks)


def _fit_shares(
    samples: Sequence[Sample], atoms: Sequence[float], learner: Learner, run: Run
) -> Shares:
    """The shares of the last of `atoms`, among the rows that are on none before it.

    They are the learner's, but a constant 0 or 1 for a sample that is never or always on it.
    """
    flags = [_off(sample, atoms[:-1]) for sample in samples]
    flags = [replace(s, values=on_atoms(s.values, atoms[-1:]).astype(np.float64)) for s in flags]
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
