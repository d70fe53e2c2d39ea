"""Lay a model out as the structs that kernels read."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from pyqmap._engine import structs
from pyqmap._engine.forests import Forests
from pyqmap._engine.networks import Networks
from pyqmap._engine.ranks import grid_points, grid_record
from pyqmap._engine.schedule import Step, schedule
from pyqmap._model import Forest, Link, Model, Side, Stage, Sum


class Plan:
    """A model in memory at `address`, for as long as this object lives."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._arena = arena = structs.Arena()
        self._forests = Forests(arena)
        self.n_slots = self.n_hidden = self.most_trees = self.most_leaves = 0
        stages = [
            self._stage(stage, n_inputs)
            for n_inputs, stage in enumerate(model.stages, start=len(model.controls))
        ]
        plan = arena.record(
            structs.PLAN,
            n_controls=len(model.controls),
            n_stages=len(stages),
            stages=stages,
            n_levels=len(model.alphas),
            alphas=[0.0, *model.alphas, 1.0],
            nodes=list(_bisection(-1, len(model.alphas))),
            n_slots=self.n_slots,
            n_hidden=self.n_hidden,
            n_rows=self._forests.n_rows,
            n_split_slots=self._forests.n_split_slots,
        )
        self.address = arena.address(structs.PLAN, [plan])

    def prepare_single_events(self) -> None:
        """Make `map_singly` fast. It gives the same results without."""
        self._forests.add_lanes()

    def _stage(self, stage: Stage, n_inputs: int) -> structs.Record:
        forests = [part for part in stage.parts if isinstance(part, Forest)]
        self.most_trees = max([self.most_trees, *(len(forest.tree_leaves) for forest in forests)])
        self.most_leaves = max([self.most_leaves, *(len(forest.value) for forest in forests)])
        grids = grid_points(forests, n_inputs)
        networks = Networks(self._arena, stage.trunks)
        parts = [
            self._forests.add(part, grids) if isinstance(part, Forest) else networks.add(part)
            for part in stage.parts
        ]
        self.n_hidden = max(self.n_hidden, networks.n_hidden)
        steps = schedule(stage, len(self.model.controls))
        self.n_slots = max(self.n_slots, steps.n_slots)
        atom = math.nan if stage.atom is None else stage.atom
        with np.errstate(over="ignore"):
            atom_float32 = float(np.float32(atom))
        numerator, denominator = _as_ratio(stage.step or 1.0)
        return self._arena.record(
            structs.STAGE,
            n_inputs=n_inputs,
            grids=[grid_record(self._arena, points) for points in grids],
            n_trunks=len(networks.trunks),
            trunks=networks.trunks,
            n_hidden=networks.n_hidden,
            sim=self._side(stage, stage.sim, steps.sim, parts),
            data=self._side(stage, stage.data, steps.data, parts),
            low=stage.bounds[0],
            high=stage.bounds[1],
            tail_low=stage.tails[0],
            tail_high=stage.tails[1],
            atom=atom,
            atom_float32=atom_float32,
            atom_is_high=stage.atom_is_high,
            step=stage.step or 0.0,
            origin=stage.origin,
            numerator=numerator,
            denominator=denominator,
            salt=_salt(self.model, stage),
            routes_missing=stage.routes_missing,
        )

    def _side(
        self, stage: Stage, side: Side, steps: Sequence[Step], parts: Sequence[int]
    ) -> structs.Record:
        location, scale, share, *levels = (
            self._sum(total, step, parts) for total, step in zip(side.sums(), steps, strict=True)
        )
        low, high = stage.support(side)
        half_step = (stage.step or 0.0) / 2
        return self._arena.record(
            structs.SIDE,
            location=location,
            scale=scale,
            share=share,
            levels=levels,
            link=get_args(Link).index(side.link),
            offset=side.offset,
            factor=side.factor,
            low=low - half_step,
            high=high + half_step,
            least=_grid_end(stage, low, inward=1),
            greatest=_grid_end(stage, high, inward=-1),
        )

    def _sum(self, total: Sum, step: Step, parts: Sequence[int]) -> structs.Record:
        return self._arena.record(
            structs.SUM,
            n_jobs=len(step.jobs),
            jobs=[(parts[job.part], job.slot, job.shared) for job in step.jobs],
            n_terms=len(step.terms),
            terms=step.terms,
            bias=total.bias,
            link=get_args(Link).index(total.link),
        )


def _bisection(lo: int, hi: int) -> Iterator[tuple[int, int, int]]:
    if hi - lo > 1:
        mid = (lo + hi) // 2
        yield lo, mid, hi
        yield from _bisection(lo, mid)
        yield from _bisection(mid, hi)


def _salt(model: Model, stage: Stage) -> int:
    text = f"{model.seed}/{int(model.inverted)}/{stage.target.name}"
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8], "little")


def _as_ratio(step: float) -> tuple[float, float]:
    """A step such as 0.1 as 1 / 10, so that three steps make 0.3 and not 0.30000000000000004."""
    for digits in range(16):
        if 0 < step < 1e15 and round(step * 10**digits) / 10**digits == step:
            return round(step * 10**digits), 10**digits
    return step, 1


def _grid_end(stage: Stage, end: float, inward: int) -> float:
    """The outermost value of the grid within a bound or an edge."""
    if stage.step is None or not math.isfinite(steps := (end - stage.origin) / stage.step):
        return math.copysign(np.finfo(float).max, -inward)
    numerator, denominator = _as_ratio(stage.step)
    # An edge read from a float32 column misses the grid by a rounding error.
    k = inward * math.ceil(inward * steps - 1e-3)
    low, high = stage.bounds
    return min(max(stage.origin + float(k) * numerator / denominator, low), high)
