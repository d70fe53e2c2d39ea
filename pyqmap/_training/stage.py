"""Fit one target: split off its atom, dither its steps, and hand the rest to a learner."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._model import Part, Side, Stage, Sum, Term
from pyqmap._training.bins import without_twins
from pyqmap._training.copies import merged
from pyqmap._training.learner import Floats, Learner, Quantiles, Run, Sample, Shares
from pyqmap._training.resolve import Resolved
from pyqmap._training.rows import Rows
from pyqmap._usable import MIN_ROWS
from pyqmap._weighted import weighted_quantiles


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
    edges = [_edge(continuum, resolved) for continuum in continua]
    rng = np.random.default_rng(run.seed)
    continua = [_spread(c, edge, resolved, rng) for c, edge in zip(continua, edges, strict=True)]
    shares = _fit_shares(samples, resolved, learner, replace(run, report=lambda _: run.report(0)))
    _refuse_lone_constant(tables, continua, resolved)
    quantiles = _fit_quantiles(continua, learner, alphas, run)
    sim, data = (
        replace(side, share=_renumbered(share, len(quantiles.parts)), edge=edge)
        for side, share, edge in zip(quantiles.sides, shares.sums, edges, strict=True)
    )
    parts: tuple[Part, ...] = (*quantiles.parts, *shares.parts)
    origin = resolved.grid.origin if resolved.grid else 0.0
    tails = _tails(continua, quantiles)
    return Stage(resolved.target, parts, sim, data, tails, resolved.atom_is_high, origin)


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
        column[previous.on_atom(column)] = previous.atom  # one value, whatever the column's type
    samples = []
    for table, own in zip(tables, np.split(features, ends[:-1]), strict=True):
        values = table.columns[resolved.target.name].astype(np.float64)
        sample = Sample(own, values, table.weights)
        moved = resolved.within_bounds(values) | resolved.on_atom(values)
        samples.append(sample if moved.all() else sample.select(moved))
    return samples


def _continua(samples: Sequence[Sample], resolved: Resolved) -> list[Sample]:
    """Each sample off the atom. One with hardly any such rows borrows the other's."""
    own = [s if resolved.atom is None else s.select(~resolved.on_atom(s.values)) for s in samples]
    usable = [continuum for continuum in own if continuum.weights.sum() > 0]
    if not usable:
        raise ValueError(
            f"the weights of the rows where {resolved.target.name!r} is within its bounds and "
            "off its atom have a total that is not positive; check the weights"
        )
    largest = max(usable, key=lambda continuum: len(continuum.values))
    return [c if len(c.values) >= MIN_ROWS and c.weights.sum() > 0 else largest for c in own]


def _edge(continuum: Sample, resolved: Resolved) -> float | None:
    if resolved.atom is None:
        return None
    nearest = continuum.values.max() if resolved.atom_is_high else continuum.values.min()
    return float(np.clip(nearest, *resolved.bounds))


def _spread(
    continuum: Sample, edge: float | None, resolved: Resolved, rng: np.random.Generator
) -> Sample:
    """The continuum with its support, and with each point of a grid spread over its step."""
    low, high = resolved.bounds
    if edge is not None:
        low, high = (low, edge) if resolved.atom_is_high else (edge, high)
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
    if resolved.atom is None and any(constant) and not all(constant):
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
    outermost = [(sample.values, sample.values) for sample in samples]
    if not varying:
        return Quantiles((), sides, outermost)
    fitted = learner._quantiles([samples[index] for index in varying], alphas, run)
    for index, side, ends in zip(varying, fitted.sides, fitted.outermost, strict=True):
        sides[index], outermost[index] = side, ends
    return Quantiles(fitted.parts, sides, outermost)


def _fit_shares(
    samples: Sequence[Sample], resolved: Resolved, learner: Learner, run: Run
) -> Shares:
    """The learner's shares, but a constant 0 or 1 for a sample never or always on the atom."""
    flags = [replace(s, values=resolved.on_atom(s.values).astype(np.float64)) for s in samples]
    means = [float(np.average(flag.values, weights=flag.weights)) for flag in flags]
    sums = [Sum(min(max(mean, 0.0), 1.0)) for mean in means]
    mixed = [index for index, mean in enumerate(means) if 0 < mean < 1]
    if not mixed:
        return Shares((), sums)
    fitted = learner._shares([flags[index] for index in mixed], run)
    for index, share in zip(mixed, fitted.sums, strict=True):
        sums[index] = share
    return Shares(fitted.parts, sums)


def _renumbered(total: Sum, first_part: int) -> Sum:
    return replace(total, terms=tuple(Term(first_part + p, c) for p, c in total.terms))


def _tails(samples: Sequence[Sample], quantiles: Quantiles) -> tuple[float, float]:
    """The lengths over which `cdf` runs from the outermost levels to 0 and to 1.

    An exponential tail whose median excess is `m` has the mean excess `m / ln 2`. A flat tail of
    length `2 m / ln 2` has the same.
    """
    values, weights = (
        np.concatenate(a) for a in zip(*((s.values, s.weights) for s in samples), strict=True)
    )
    first, last = map(np.concatenate, zip(*quantiles.outermost, strict=True))

    def length(excess: Floats) -> float:
        median = weighted_quantiles(excess[excess > 0], weights[excess > 0], 0.5)
        return float(2 / np.log(2) * np.nan_to_num(median))

    return length(first - values), length(values - last)
