"""Maps built by hand from random trees and networks, with every feature, and events for them."""

from dataclasses import replace

import numpy as np
from bordered_maps import BORDERED, with_borders
from framed_maps import FRAMED, reach_every_case
from reference_network import random_network, random_trunk

from pyqmap import ALPHAS, QuantileMap
from pyqmap._model import (
    Forest,
    Model,
    Side,
    Stage,
    Sum,
    Tail,
    Target,
    Term,
    Warp,
    resolved_control,
)

CONTROLS = ("a", "b")


def random_forest(rng, n_inputs, n_trees=5, leaves=(1, 12), missing=(0,), spread=0.1, digits=1):
    """Thresholds have few `digits`, so that rounded events lie on them."""
    tree_leaves = rng.integers(leaves[0], leaves[1] + 1, n_trees)
    counts, pending = [], tree_leaves.tolist()[::-1]
    while pending:
        if (size := pending.pop()) > 1:
            left = int(rng.integers(1, size))
            counts.append((left, size - left))
            pending += size - left, left
    left, right = np.array(counts, np.int32).reshape(-1, 2).T
    return Forest(
        tree_leaves=tree_leaves.astype(np.int32),
        feature=rng.integers(n_inputs, size=len(left)).astype(np.uint8),
        threshold=rng.normal(size=len(left)).round(digits),
        missing=rng.choice(missing, len(left)).astype(np.uint8),
        left_leaves=left.copy(),
        right_leaves=right.copy(),
        value=rng.normal(0, spread / np.sqrt(n_trees), tree_leaves.sum()),
    )


def random_stage(rng, n_inputs, name="y", levels=21, form="plain", knots=(0, 0), **settings):
    """A stage whose quantiles run from about -2 to 2, and often cross.

    `atoms` holds the low, the inner and the high ones, and `edges` and `limits` a pair a side.
    """
    low, inner, high = settings.pop("atoms", ((), (), ()))
    edges = settings.pop("edges", [(None, None)] * 2)
    limits = settings.pop("limits", [(None, None)] * 2)
    bounds, step = settings.pop("bounds", None), settings.pop("step", None)
    target = Target(name, bounds=bounds, atoms=(*low, *inner, *high), step=step)
    settings["chief_atom"] = next(map(float, (*low, *high)), None)
    link = {key: settings.pop(key) for key in ("link", "offset", "factor") if key in settings}
    n_tables = settings.pop("tables", 0)
    n_shapes, parts = settings.pop("shapes", 0), []
    trunks = [random_trunk(rng, n_inputs, widths) for widths in ((11, 40, 35), (3, 4))]

    def term(coefficient=1.0, trunk=0):
        if form == "network":
            parts.append(random_network(rng, trunks[trunk]))
            return Term(len(parts) - 1, 0.3 * coefficient)
        parts.append(random_forest(rng, int(rng.integers(1, n_inputs + 1)), spread=0.15))
        return Term(len(parts) - 1, coefficient)

    def tail(count):
        sizes = np.cumsum(rng.uniform(0.05, 0.4, count))
        return Tail(tuple(sizes.tolist()), 0.5, Sum(0.0, (term(2, trunk=1),), "exp"))

    def warp():
        """With a narrow peak and a gap, and shorter than some events' reach."""
        gaps = rng.exponential(size=(1 + n_tables, 30)) + 0.02
        gaps[0, [9, 20]] = 0.01, 8
        lines = np.cumsum(gaps, axis=1) / gaps.sum(axis=1, keepdims=True) - 0.5
        weights = tuple(Sum(0.0, (term(3),), "exp") for _ in range(n_tables))
        return Warp(tuple(5 * lines[0]), tuple(map(tuple, 7 * lines[1:])), weights)

    centres = np.linspace(-2, 2, levels)
    if form != "plain":  # parts that both sides name, at one position or at several
        location, scale, tilt, by_level = term(), term(), term(), [term() for _ in centres]
    shapes = [term() for _ in range(n_shapes)]
    sides, draws = [], target.atoms or target.step
    for shift, own_edges, own_limits in zip((0.0, 0.2), edges, limits, strict=True):
        rarer = np.log(len(target.atoms) or 1)
        logits = (-1 + 3 * shift * (-1) ** index - rarer for index in range(len(target.atoms)))
        rest = {
            "shares": tuple(Sum(logit, (term(4, trunk=1),), "logistic") for logit in logits),
            "edges": own_edges,
            "limits": own_limits,
            "bends": (2 + 5 * shift, 0.4 + shift) if all(knots) and draws else (1.0, 1.0),
            "tails": tuple(tail(count) if count else None for count in knots),
            "warp": warp() if n_tables else None,
        }
        if form == "plain":
            sides.append(Side(tuple(Sum(centre + shift, (term(),)) for centre in centres), **rest))
            continue
        sums = tuple(
            Sum(centre, (both, Term(tilt.part, shift * centre), term(0.5)))
            for centre, both in zip(centres, by_level, strict=True)
        )
        if form == "shapes":  # as in the default fit, all levels name the same parts
            sums = tuple(
                Sum(centre, tuple(Term(shape.part, rng.normal()) for shape in shapes))
                for centre in centres
            )
        trunk = Sum(shift, (location, term())), Sum(-shift, (scale,), "exp")
        sides.append(Side(sums, *trunk, **rest, **link))
    return Stage(target, tuple(parts), *sides, (0.3, 0.5), (len(low), len(high)), **settings)


def low_edges(sim, data):
    return (sim, None), (data, None)


TAILS = {"knots": (5, 7)}
LOW_ATOM = {"bounds": (-1.5, None), "atoms": ([-1.5], [], []), "edges": low_edges(-1.5, -1.25)}
SENTINEL = {"atoms": ([-999], [], [])}
HIGH_ATOM = {"bounds": (-3, 1.1), "atoms": ([], [], [1.1]), "edges": [(None, 1.0), (None, 1.1)]}
EIGHT_ATOMS = TAILS | {
    "bounds": (-3.5, 3.0),
    "atoms": ([-999, -99], [-2.75, -0.5, 0.25, 0.375], [3.0, 2.0**70]),
    "edges": [(-3.5, 3.0), (-3.25, 2.5)],
}
STEP = {"bounds": (-2, None), "step": 1}
SHAPES = TAILS | {"form": "shapes"}
LIMITS = {"limits": [(None, 2.0), (-1.0, 2.0)]}
STAGES = {
    "plain": [{}],
    "shared": [{"form": "shared"}],
    "one level": [{"levels": 1}],
    "four levels": [{"levels": 4, "form": "shared"}],
    "bounded": [{"bounds": (-1.7, 2.1)}],
    "exp link": [{"form": "shared", "link": "exp", "offset": -1.5, "factor": 0.5}],
    "logistic link": [{"form": "network", "link": "logistic", "offset": -2.5, "factor": 5.0}],
    "low atom": [LOW_ATOM | {"form": "shared"}],
    "high atom": [HIGH_ATOM],
    "sentinel": [SENTINEL | {"edges": low_edges(-2.5, -2.25)}],
    "step": [STEP],
    "step and atom": [SENTINEL | {"step": 0.5, "edges": low_edges(-2.0, -1.5)}],
    "chain": [{"form": "shared"}, LOW_ATOM | {"form": "shared"}, STEP],
    "network": [{"form": "network"}],
    "network chain": [{"form": "network"}, LOW_ATOM | {"form": "network"}],
    "tails": [TAILS | {"form": "shared"}],
    "bounded tails": [TAILS | {"bounds": (-2.2, 4.0)}],
    "tails of one level": [TAILS | {"levels": 1}],
    "network tails": [TAILS | {"form": "network"}, {"form": "network", "knots": (0, 3)}],
    "tails and an atom": [HIGH_ATOM | TAILS, LOW_ATOM | TAILS, STEP | TAILS],
    "inner atoms": [TAILS | {"atoms": ([], [-4.5, 0.25, 2.25], [])}],
    "eight atoms": [EIGHT_ATOMS | {"form": "shared"}],
    "atoms on a grid": [
        STEP | TAILS | {"atoms": ([-9], [0, 1, 2.5], []), "edges": low_edges(-2, -2)}
    ],
    "shapes": [
        SHAPES | {"shapes": 1, "bounds": (-2.2, 4.0)},
        SHAPES | {"link": "exp", "offset": -1.5, "factor": 0.5},
        SHAPES | STEP | {"shapes": 3},
    ],
    "shapes and atoms": [SHAPES | EIGHT_ATOMS | {"shapes": 2, "levels": 40}],
    "warp": [TAILS | {"tables": 1}, SHAPES | {"tables": 3, "bounds": (-2.2, 4.0)}],
    "network warps": [TAILS | {"form": "network", "tables": 4}, {"form": "network", "tables": 2}],
    "warps and atoms": [
        SHAPES | EIGHT_ATOMS | {"tables": 2},
        SHAPES | LOW_ATOM | {"tables": 1},
        SHAPES | STEP | {"tables": 16},
    ],
    "atoms between cells": [
        STEP | TAILS | {"atoms": ([], [-1.7, 0, 2.3, 2.6], []), "atoms_between_cells": True}
    ],
    "limits": [SHAPES | LIMITS | {"bounds": (-2.2, 4.0)}, TAILS | LIMITS | {"tables": 1}],
    "limits and atoms": [TAILS | LIMITS | {"atoms": ([], [0.25], [])}, STEP | TAILS | LIMITS],
    "mantissa": [TAILS | {"step": 1 / 16, "mantissa": 2, "bounds": (-2, 4)}],
    "periodic controls": [SHAPES | {"shapes": 1}, LOW_ATOM],
}
PERIODS = {"periodic controls": [{"seam": -1.0, "period": 2.5}, {"period": np.pi}]}


def controls_of(name):
    periods = zip(CONTROLS, PERIODS.get(name, [{}, {}]), strict=True)
    return tuple(resolved_control(control, **own) for control, own in periods)


def built(name, seed=0, **changes):
    rng = np.random.default_rng(seed)
    stages = tuple(
        random_stage(rng, len(CONTROLS) + index, "yzw"[index], **settings | changes)
        for index, settings in enumerate((STAGES | FRAMED)[name])
    )
    count = len(stages[0].sim.levels)
    alphas = ALPHAS if count == len(ALPHAS) else (np.arange(count) + 0.5) / count
    return QuantileMap(Model(controls_of(name), tuple(map(float, alphas)), stages, seed=seed))


def bordered(name, seed=0, **changes):
    model = built(name, seed, **changes)._model
    return QuantileMap(with_borders(model, BORDERED[name], seed + len(name)))


def with_forests(n_trees, leaves, decades=0, seed=0):
    """A map whose forests have this shape, take missing values in every way, and have leaves whose
    sizes spread over some decades."""
    rng, model = np.random.default_rng(seed), built("four levels")._model
    parts = []
    for _ in model.stages[0].parts:
        forest = random_forest(rng, 2, n_trees, leaves, range(5), digits=3)
        sizes = 10 ** rng.uniform(-decades, 0, len(forest.value))
        parts.append(replace(forest, value=forest.value * sizes))
    stage = replace(model.stages[0], parts=tuple(parts), routes_missing=True)
    return QuantileMap(replace(model, stages=(stage,)))


def random_maps():
    """One with each feature, and one for each layout of a forest."""
    yield from (built(name, seed) for seed, name in enumerate(STAGES | FRAMED, start=1))
    for shape in (300, (1, 31)), (30, (100, 256)), (5, (200, 400)), (1, (3000, 3000)):
        yield with_forests(*shape)
    yield with_forests(20, (2, 12), decades=100)
    yield from map(
        bordered, ["shapes", "warps and atoms", "network tails", "a total and its parts"]
    )


def on_grid(stage, values):
    if not stage.grid:
        return values
    steps = stage.grid.steps_at(values)
    return (values / steps).round() * steps


def events_for(qmap, size, seed=0):
    """Float64 columns. Many values lie on thresholds, bounds and atoms, or beyond them."""
    rng = np.random.default_rng(seed)
    events = {}
    for name in qmap.inputs:
        values = rng.normal(0, 1.5, size)
        events[name] = np.where(rng.random(size) < 0.3, values.round(1), values)
    for stage, target in zip(qmap._model.stages, qmap.targets, strict=True):
        values = events[target.name] = on_grid(stage, events[target.name])
        for special in (*(target.bounds or ()), *target.atoms, *target.atoms[:1]):
            if special is not None:
                values[rng.random(size) < 0.1] = special
    return reach_every_case(qmap._model, events, rng)
