"""Decide when each part of a stage is evaluated, and which slot holds its value.

A side has a sum at each *position*: location, scale, share, then the levels. A part that appears
at one position is evaluated there, and so only for the events whose search passes it. A part that
appears at several is evaluated with the location, for every event, and keeps its slot.
"""

from collections import Counter
from typing import NamedTuple

from pyqmap._model import Stage


class Job(NamedTuple):
    part: int
    slot: int
    shared: bool  # the simulated side has filled the slot with the same values


class Step(NamedTuple):
    """What one sum needs."""

    jobs: list[Job]
    slots: list[int]  # of its terms


class Schedule(NamedTuple):
    sim: list[Step]  # for each position
    data: list[Step]
    n_slots: int


def schedule(stage: Stage, n_controls: int) -> Schedule:
    sides = [list(stage.sim.sums()), list(stage.data.sums())]
    uses = {(t.part, at) for sums in sides for at, total in enumerate(sums) for t in total.terms}
    n_positions = Counter(part for part, _ in uses)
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
        assign(kept, {t.part for s in sums for t in s.terms if n_positions[t.part] > 1}, side)
        for side, sums in enumerate(sides)
    ]
    steps: list[list[Step]] = [[], []]
    n_slots = len(kept)
    for at in range(len(sides[0])):
        slots = dict(kept)
        for side, sums in enumerate(sides):
            parts = [term.part for term in sums[at].terms]
            jobs = assign(slots, {part for part in parts if n_positions[part] == 1}, side)
            jobs = early[side] + jobs if at == 0 else jobs
            steps[side].append(Step(jobs, [slots[value_of(part, side)] for part in parts]))
        n_slots = max(n_slots, len(slots))
    return Schedule(steps[0], steps[1], n_slots)
