"""Fit one target: split off its atoms, dither its steps, hand the rest to a learner, add tails."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from pyqmap._model import Control, Part, Side, Stage, Sum, Term, Warp, on_atoms
from pyqmap._training.learner import Draw, History, Learner, QuantileFit, ShareFit, Sources
from pyqmap._training.limits.finding import with_limits
from pyqmap._training.pinning import with_pinned_sim
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.replicas.weights import reweighted
from pyqmap._training.rows.groups import Grouping
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats, StageRows, Table, draws
from pyqmap._training.rows.source import RowSource, extremes_of
from pyqmap._training.rows.tables import TrainingTable, constant_in_sim, with_many_values
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side
from pyqmap._training.tails import FittedTails, fit_tails
from pyqmap._usable import MIN_ROWS

_Edges = tuple[float | None, float | None]
_Fit = TypeVar("_Fit", QuantileFit, ShareFit)


class FittedStage(NamedTuple):
    stage: Stage
    warnings: list[str]  # for the caller to give, since one from a job on an executor would be lost
    history: History | None
    draw: Draw[Stage] | None = None  # a replica, but for its limits


def fit_stage(
    tables: Sequence[TrainingTable],
    controls: tuple[Control, ...],
    chain: Sequence[Resolved],
    learner: Learner,
    alphas: Floats,
    run: Run,
    bootstrap: Sequence[int] = (),
) -> FittedStage:
    """Fit the last target of `chain`.

    A lone table gives a stage with two equal sides, and without tails and limits. With a
    `bootstrap` seed for each table it is a replica: the learner sees the rows with random weights,
    the tails are drawn from their posterior, and no limits are sought, since it gets the map's.
    """
    resolved, many = chain[-1], with_many_values(tables, controls)
    sources: Sources = side_by_side(
        lambda own: samples_of(own.source, controls, chain, many), tables
    )
    seen = partial(reweighted, seeds=bootstrap) if bootstrap else list  # as the learner sees them
    shares = [
        _fit_shares(seen(sources), resolved.atoms[: k + 1], learner, run.within(0, 0))
        for k in range(len(resolved.atoms))
    ]
    continua = _continua(sources, resolved)
    edges = _edges(continua, resolved, run)
    spreads = [partial(_spread, own, resolved, run.seed) for own in edges]
    sources = side_by_side(RowSource.then, continua, spreads)
    _refuse_lone_constant(tables, sources, resolved)
    quantiles = _fit_quantiles(seen(sources), learner, alphas, run.within(0, 0.95))
    stage, tails, warnings = _assembled(resolved, edges, quantiles, shares), FittedTails(), []
    if quantiles.warning:
        warnings.append(f"the fit of {resolved.target.name!r} {quantiles.warning}")
    if len(tables) > 1:
        tails = fit_tails(stage, sources, alphas, run)
        if bootstrap:
            stage = tails.added_to(stage, np.random.default_rng(run.seed))
        else:
            stage = tails.added_to(stage)
            stage, of_cuts = with_limits(stage, resolved, continua, sources, alphas, run)
            warnings += of_cuts
    names = [control.name for control in controls]
    pins = {names.index(name): value for name, value in constant_in_sim(tables, names).items()}
    fitted = FittedStage(with_pinned_sim(stage, pins), warnings, quantiles.history)
    of_quantiles, of_shares = quantiles.draw, [own.draw for own in shares if own.draw]
    if of_quantiles is None or len(of_shares) < len(shares):
        return fitted

    def draw(rng: np.random.Generator) -> Stage:
        drawn = _assembled(resolved, edges, of_quantiles(rng), [own(rng) for own in of_shares])
        return with_pinned_sim(tails.added_to(drawn, rng), pins)

    return fitted._replace(draw=draw)


def _assembled(
    resolved: Resolved, edges: Sequence[_Edges], quantiles: QuantileFit, shares: Sequence[ShareFit]
) -> Stage:
    """The stage of what a learner has fitted, without tails and limits."""
    parts: list[Part] = list(quantiles.parts)
    sides = [replace(side, edges=own) for side, own in zip(quantiles.sides, edges, strict=True)]
    for of_atom in shares:
        for index, share in enumerate(of_atom.sums):
            terms = tuple(Term(len(parts) + part, factor) for part, factor in share.terms)
            own_shares = (*sides[index].shares, replace(share, terms=terms))
            sides[index] = replace(sides[index], shares=own_shares)
        parts += of_atom.parts
    return Stage(
        resolved.target,
        tuple(parts),
        sides[0],
        sides[-1],
        end_atoms=resolved.end_atoms,
        origin=resolved.grid.origin if resolved.grid else 0.0,
        mantissa=resolved.grid.mantissa if resolved.grid else None,
        chief_atom=resolved.chief_atom,
        atoms_were_named=resolved.were_named,
        atoms_between_cells=bool(resolved.grid and resolved.atoms),
    )


def with_limits_of_column(
    fitted: FittedStage,
    tables: Sequence[TrainingTable],
    controls: tuple[Control, ...],
    chain: Sequence[Resolved],
    alphas: Floats,
    run: Run,
) -> FittedStage:
    """A stage that works in a frame has not seen where the target's own column stops."""
    resolved = chain[-1]
    if resolved.frame and (circle := resolved.frame.circle):
        resolved = replace(resolved, bounds=(circle.seam, circle.end))
    continua = _continua([samples_of(table.source, controls, chain) for table in tables], resolved)
    spread = [
        source.then(partial(_spread, (None, None), resolved, run.seed)) for source in continua
    ]
    stage, of_cuts = with_limits(fitted.stage, resolved, continua, spread, alphas, run)
    return fitted._replace(stage=stage, warnings=fitted.warnings + of_cuts)


def samples_of(
    source: RowSource[Table],
    controls: tuple[Control, ...],
    chain: Sequence[Resolved],
    many: tuple[ManyValues, ...] = (),
) -> RowSource[StageRows]:
    """A table's rows as a learner sees them, without those that mapping would leave unchanged.

    The target is the last of `chain`.
    """
    *earlier, resolved = chain
    inputs: dict[str, tuple[float, ...]] = {control.name: () for control in controls}
    inputs |= {own.target.name: own.atoms for own in earlier}  # each input's atoms
    circles = {index: own._circle for index, own in enumerate(controls) if own._circle}
    for index, own in enumerate(earlier, start=len(controls)):
        # A sentinel lies off the circle, so an angle that has one is read as a line.
        if own.frame and own.frame.circle and index not in dict(own.frame.sentinels):
            circles[index] = own.frame.circle

    def as_sample(table: Table) -> StageRows:
        values = table.columns[resolved.target.name].astype(np.float64)
        is_moved = resolved.in_continuum(values) | on_atoms(values, resolved.atoms)
        if not is_moved.all():
            table, values = table.select(is_moved), values[is_moved]
        features = np.empty((len(table), len(inputs)), order="F")
        for column, (name, atoms) in zip(features.T, inputs.items(), strict=True):
            column[:] = table.columns[name]
            for atom in atoms:
                column[on_atoms(column, [atom])] = atom  # one value, whatever the column's type
        groups = np.zeros(len(table), np.uint16)
        return StageRows(
            features,
            values,
            table.weights,
            table.ids,
            groups,
            controls=controls,
            many=many,
            circles=circles,
        )

    samples = source.then(as_sample)
    pilot, discrete = samples.pilot, [control.feature for control in many]
    grouping = Grouping.of(pilot.features, pilot.values, samples.factor * len(pilot), discrete)
    return samples.then(lambda rows: replace(rows, groups=grouping(rows.features, rows.ids)))


def _continua(sources: Sources, resolved: Resolved) -> Sources:
    """Each sample's rows that are on no atom. One with hardly any such rows gets the other's."""
    own = [source.then(partial(_off, resolved.atoms)) for source in sources]
    usable = [source for source in own if source.pilot.weights.sum() > 0]
    if not usable:
        raise ValueError(
            f"the weights of the rows where {resolved.target.name!r} is within its bounds and "
            "off its atoms have a total that is not positive; check the weights"
        )
    largest = max(usable, key=lambda source: len(source.pilot))
    return [s if len(s.pilot) >= MIN_ROWS and s.pilot.weights.sum() > 0 else largest for s in own]


def _off(atoms: Sequence[float], rows: StageRows) -> StageRows:
    return rows.select(~on_atoms(rows.values, atoms)) if atoms else rows


def _edges(continua: Sources, resolved: Resolved, run: Run) -> list[_Edges]:
    """For each sample, the least and greatest value off the atoms; `None` at an end without any."""
    n_low, n_high = resolved.end_atoms
    if not (n_low or n_high):
        return [(None, None)] * len(continua)
    ends = np.clip(extremes_of(continua, run), *resolved.bounds).tolist()
    return [(least if n_low else None, greatest if n_high else None) for least, greatest in ends]


def _spread(edges: _Edges, resolved: Resolved, seed: int, rows: StageRows) -> StageRows:
    """The rows with their `support` set, and with each point of a grid spread over its cell."""
    low, high = (b if e is None else e for b, e in zip(resolved.bounds, edges, strict=True))
    values, grid = np.clip(rows.values, low, high), resolved.grid
    if grid is None:
        return replace(rows, values=values, support=(low, high))
    support = float(grid.spread(low, 0.0)), float(grid.spread(high, 1.0))
    return replace(
        rows, values=grid.spread(values, draws(rows.ids, 3, seed)), support=support, grid=grid
    )


def _refuse_lone_constant(
    tables: Sequence[TrainingTable], continua: Sources, resolved: Resolved
) -> None:
    constant = [np.ptp(source.pilot.values) == 0 for source in continua]
    if not resolved.atoms and any(constant) and not all(constant):
        side = constant.index(True)
        raise ValueError(
            f"{resolved.target.name!r} is constant ({continua[side].pilot.values[0]:g}) in "
            f"{tables[side].name} alone, so its events cannot be ranked; check that column"
        )


def _fit_quantiles(sources: Sources, learner: Learner, alphas: Floats, run: Run) -> QuantileFit:
    """The learner's quantiles. A sample whose values are all equal gets that value at any level."""
    varying = [index for index, source in enumerate(sources) if np.ptp(source.pilot.values) > 0]

    def completed(fitted: QuantileFit) -> QuantileFit:
        sides = dict(zip(varying, fitted.sides, strict=True))
        warp = fitted.sides[0].warp if varying else None
        for index, source in enumerate(sources):
            if index not in sides:
                sides[index] = _constant(float(source.pilot.values[0]), len(alphas), warp)
        draw = _then(fitted.draw, completed)
        return fitted._replace(sides=[sides[index] for index in range(len(sources))], draw=draw)

    if not varying:
        return completed(QuantileFit((), (), draw=lambda rng: QuantileFit((), ())))
    return completed(learner._quantiles([sources[index] for index in varying], alphas, run))


def _then(draw: Draw[_Fit] | None, step: Callable[[_Fit], _Fit]) -> Draw[_Fit] | None:
    return None if draw is None else lambda rng: step(draw(rng))


def _constant(value: float, n_levels: int, other: Warp | None) -> Side:
    """A side whose quantiles all equal `value`.

    If the `other` side has a warp, this one needs one too, and gets one that changes nothing.
    """
    warp = None
    if other:
        ends = value - abs(value) - 1, value + abs(value) + 1
        warp = Warp(ends, (ends,) * len(other.tables), (Sum(1.0),) * len(other.tables))
    return Side((Sum(),) * n_levels, Sum(value), warp=warp)


def _fit_shares(sources: Sources, atoms: Sequence[float], learner: Learner, run: Run) -> ShareFit:
    """The shares of the last of `atoms`, among the rows that are on none before it.

    The learner fits them. A sample that is never or always on the atom, or has too few rows, gets
    its mean share as a constant instead.
    """

    def flagged(rows: StageRows) -> StageRows:
        rows = _off(atoms[:-1], rows)
        return replace(rows, values=on_atoms(rows.values, atoms[-1:]).astype(np.float64))

    flags, sums, mixed = [source.then(flagged) for source in sources], [], []
    for index, rows in enumerate(source.pilot for source in flags):
        mean = np.average(rows.values, weights=rows.weights) if rows.weights.sum() > 0 else 0.0
        sums.append(Sum(float(np.clip(mean, 0, 1))))
        if 0 < mean < 1 and len(rows) >= MIN_ROWS:
            mixed.append(index)

    def completed(fitted: ShareFit) -> ShareFit:
        learnt = dict(zip(mixed, fitted.sums, strict=True))
        all_sums = [learnt.get(index, constant) for index, constant in enumerate(sums)]
        return ShareFit(fitted.parts, all_sums, _then(fitted.draw, completed))

    if not mixed:
        return completed(ShareFit((), (), lambda rng: ShareFit((), ())))
    return completed(learner._shares([flags[index] for index in mixed], run))
