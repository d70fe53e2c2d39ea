"""The default fit of a target's quantiles, from its samples to the sides of a map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import ALPHAS, Forest, Side
from pyqmap._training import constants
from pyqmap._training.boosters import Params
from pyqmap._training.learner import Floats, Marks, Place, Quantiles, Run, Sample, marked_levels
from pyqmap._training.shared.base import exact_base, shrunk_base
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.censoring import uncensored
from pyqmap._training.shared.export import Exported, combination, export
from pyqmap._training.shared.pool import Chunk, Pool, Progress
from pyqmap._training.shared.principal import principal_shapes
from pyqmap._training.shared.quantile_function import QuantileFunction
from pyqmap._training.shared.refinement import Refinement
from pyqmap._training.shared.regression import Scope
from pyqmap._training.shared.search import find_effects, find_trees, place_edges
from pyqmap._training.shared.transforms import Transform
from pyqmap._training.shared.trial import best_start
from pyqmap._training.shared.whole import Chunker, WholePool


def fit_quantiles(samples: Sequence[Sample], alphas: Floats, user: Params, run: Run) -> Quantiles:
    """The steps are numbered as in docs/default-fit.md."""
    progress = Progress(run)

    # 1. Choose the transform, and find the large effects, on the first rows.
    samples = uncensored(samples, run.seed)
    transform, first = best_start(samples, user.get("max_bin", constants.MAX_BINS), progress)

    # 2. Find the effects and edges of a location and a width.
    pool, progress.done = first.pool, 0.3
    find_effects(first, Scope.ALL_PAIRS)

    # 3. Add trees.
    progress.done = 0.45
    find_trees(first, TreeGrower(pool, first.candidates, user, run.seed))

    whole = None
    if samples[0].whole:  # these were pilots, and every row has its say from here on
        moved = [sample.then(partial(_transformed, transform)) for sample in samples]
        whole = WholePool(pool, moved, [binned.thresholds for binned in first.candidates.inputs])
        place_edges(first, whole)

    # 4. Refine them on the pinball loss, and add shapes. The usual levels lend their precision.
    progress.done = 0.6
    lent = [usual for usual in ALPHAS if np.abs(alphas - usual).min() > constants.LEVEL_GAP]
    levels = np.union1d(alphas, lent)
    refinement = Refinement(first, levels, samples[0].on_grid)
    refinement.run(pool, constants.REFINED)
    if whole:
        for curvature in refinement.location_curvature, first.unit_curvature:
            curvature.stand_for_more_rows()
        refinement.run(whole, constants.WHOLE_REFINED)

    # 5. Keep the principal shapes, and write the functions as trees.
    progress.done = 0.9
    model, parts = principal_shapes(pool, refinement.model), list[Forest]()
    exported = [export(model.location, refinement.location_curvature, parts)]
    exported += [export(f, first.unit_curvature, parts) for f in (model.log_width, *model.shapes)]
    location, log_width, *shapes = (own.function for own in exported)
    model = replace(model, location=location, log_width=log_width, shapes=shapes)

    # 6. Set the base.
    model = replace(model, base=exact_base(whole or pool, model, np.tile(levels, (pool.sides, 1))))
    if pool.sides == 2 and not samples[0].on_grid:
        sizes = (whole or pool).sizes / first.location.copies
        model = replace(model, base=shrunk_base(model, refinement.modes, sizes))

    asked = np.searchsorted(levels, alphas).tolist()
    sides = [_side(side, model, asked, exported, transform) for side in range(pool.sides)]
    marker = partial(_marker, whole.chunker, model, asked, transform) if whole else None
    return Quantiles(parts, sides, _marks(pool, model, asked, transform), marker)


def _transformed(transform: Transform, rows: Sample, place: Place) -> Sample:
    return replace(rows, values=transform.apply(rows.values))


def _marker(
    chunker: Chunker,
    model: QuantileFunction,
    levels: Sequence[int],
    transform: Transform,
    side: int,
    rows: Sample,
) -> Marks:
    chunk = chunker(side, rows)
    return Marks(*(transform.undo(model(chunk, levels[k])) for k in marked_levels(len(levels))))


def _side(
    side: int,
    model: QuantileFunction,
    levels: Sequence[int],
    exported: Sequence[Exported],
    transform: Transform,
) -> Side:
    """One sample's quantiles as a map holds them. `exported`: location, log width and shapes."""
    sign = transform.sign
    sums = tuple(
        combination(
            side,
            sign * model.base[side, level],
            list(zip(sign * model.basis[:, level], exported[2:], strict=True)),
        )
        for level in levels
    )
    if transform.link == "identity":  # so the origin and unit need no step of their own
        location = combination(side, transform.origin, [(transform.unit, exported[0])])
        width = combination(side, np.log(transform.unit), [(1.0, exported[1])], "exp")
        return Side(sums, location, width)
    location = combination(side, 0.0, [(sign, exported[0])])
    width = combination(side, 0.0, [(1.0, exported[1])], "exp")
    link, origin, unit = transform
    return Side(sums, location, width, link=link, offset=origin, factor=unit)


def _marks(
    pool: Pool, model: QuantileFunction, levels: Sequence[int], transform: Transform
) -> list[Marks]:
    marked = marked_levels(len(levels))

    def of_chunk(chunk: Chunk) -> tuple[int, list[Floats]]:
        return chunk.side, [transform.undo(model(chunk, levels[k])) for k in marked]

    found = pool.gather(of_chunk)
    by_side = (np.hstack([own for s, own in found if s == side]) for side in range(pool.sides))
    return [Marks(*own) for own in by_side]
