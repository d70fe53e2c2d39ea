"""Decide when each part of a stage is evaluated, and which slot holds its value.

A side has a sum at each *position*: location, scale, share, then the levels. A part that appears
at one level alone is evaluated there, and so only for the events whose search passes it. Any other
is evaluated with the location, for every event, and keeps its slot.
"""

from collections import Counter
from typing import NamedTuple

from pyqmap._model import Stage

_FIRST_LEVEL = 3


class Job(NamedTuple):
    part: int
    slot: int
    shared: bool  # the simulated side has filled the slot with the same values


class Term(NamedTuple):
    slot: int
    kept: bool
    coefficient: float


class Step(NamedTuple):
    """What one sum needs."""

    jobs: list[Job]
    terms: list[Term]


class Schedule(NamedTuple):
    sim: list[Step]  # for each position
    data: list[Step]
    n_slots: int


def schedule(stage: Stage, n_controls: int) -> Schedule:
    sides = [list(stage.sim.sums()), list(stage.data.sums())]
    uses = {(t.part, at) for sums in sides for at, total in enumerate(sums) for t in total.terms}
    n_positions = Counter(part for part, _ in uses)
    is_kept = {part for part, at in uses if at < _FIRST_LEVEL or n_positions[part] > 1}
    # The sides see different values of earlier targets, so only the other parts can be shared.
    same_on_both = [part.n_inputs <= n_controls for part in stage.parts]

    def value_of(part: int, side: int) -> tuple[int, int]:
        return part, 0 if same_on_both[part] else side

    def assign(slots: dict[tuple[int, int], int], parts: set[int], side: int) -> list[Job]:
        jobs = []
        for part in sorted(parts):
            shared = value_of(part, side) in slots
            jobs.append(Job(part, slots.setdefault(value_of(part, side), len(slots)), shared))
        return jobs

    kept: dict[tuple[int, int], int] = {}
    early = [
        assign(kept, {t.part for s in sums for t in s.terms} & is_kept, side)
        for side, sums in enumerate(sides)
    ]
    steps: list[list[Step]] = [[], []]
    n_slots = len(kept)
    for at in range(len(sides[0])):
        slots = dict(kept)
        for side, sums in enumerate(sides):
            jobs = assign(slots, {term.part for term in sums[at].terms} - is_kept, side)
            jobs = early[side] + jobs if at == 0 else jobs
            terms = [
                Term(slots[value_of(part, side)], part in is_kept, coefficient)
                for part, coefficient in sums[at].terms
            ]
            steps[side].append(Step(jobs, terms))
        n_slots = max(n_slots, len(slots))
    return Schedule(steps[0], steps[1], n_slots)
