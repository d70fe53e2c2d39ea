"""Rewrite a stage so that its simulated side takes fixed values for some of its inputs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from pyqmap._model import Forest, Part, Stage, Sum, Term, Trunk

Pins = Mapping[int, float]  # the value of each such input


def with_pinned_sim(stage: Stage, pins: Pins) -> Stage:
    """Parts that read a pinned input get a copy for the simulated side, which does not."""
    if not pins:
        return stage
    parts: dict[Part, int] = {}
    pinned_trunk = cache(lambda trunk: _pinned_trunk(trunk, pins))

    @cache
    def pinned(part: Part) -> Part:
        if isinstance(part, Forest):
            return _pinned_forest(part, pins)
        trunk = pinned_trunk(part.trunk)
        return part if trunk is part.trunk else replace(part, trunk=trunk)

    def numbered(total: Sum, is_pinned: bool) -> Sum:
        terms = []
        for index, coefficient in total.terms:
            part = pinned(stage.parts[index]) if is_pinned else stage.parts[index]
            terms.append(Term(parts.setdefault(part, len(parts)), coefficient))
        return replace(total, terms=tuple(terms))

    sim = stage.sim.with_sums(lambda total: numbered(total, True))
    data = stage.data.with_sums(lambda total: numbered(total, False))
    return replace(stage, parts=tuple(parts), sim=sim, data=data)


def _pinned_trunk(trunk: Trunk, pins: Pins) -> Trunk:
    """The pinned ramps' values go into the first layer's biases, and their weights become 0."""
    is_pinned = np.isin(trunk.feature, list(pins))
    if not is_pinned.any():
        return trunk
    values = np.array([pins.get(feature, 0.0) for feature in trunk.feature.tolist()])
    v = np.clip((values - trunk.centre)[is_pinned] * trunk.slope[is_pinned], -1, 1)
    first = trunk.weights[0].copy()
    bias = trunk.biases[0] + (first[:, is_pinned] * (v * (1.5 - 0.5 * v * v))).sum(axis=1)
    first[:, is_pinned] = 0
    biases = bias.astype(np.float32), *trunk.biases[1:]
    return replace(trunk, weights=(first, *trunk.weights[1:]), biases=biases)


def _pinned_forest(forest: Forest, pins: Pins) -> Forest:
    """The forest without the leaves that the pinned values cannot reach, or their splits."""
    if not np.isin(forest.feature, list(pins)).any():
        return forest
    first = _first_leaves(forest)
    middle = first + forest.left_leaves
    end = middle + forest.right_leaves
    closed = np.zeros(len(forest.value) + 1, np.int64)  # +1 where a closed branch begins, -1 after
    for feature, value in pins.items():
        own, goes_right = forest.feature == feature, value > forest.threshold
        np.add.at(closed, np.where(goes_right, first, middle)[own], 1)
        np.add.at(closed, np.where(goes_right, middle, end)[own], -1)
    is_open = np.cumsum(closed[:-1]) == 0
    before = np.append(0, np.cumsum(is_open)).astype(np.int32)  # open leaves, before each leaf
    left, right = before[middle] - before[first], before[end] - before[middle]
    kept = (left > 0) & (right > 0)
    return Forest(
        np.diff(before[np.append(0, np.cumsum(forest.tree_leaves))]),
        forest.feature[kept],
        forest.threshold[kept],
        forest.missing[kept],
        left[kept],
        right[kept],
        forest.value[is_open],
    )


def _first_leaves(forest: Forest) -> np.ndarray:
    """For each split, the number in the forest of the leftmost leaf below it."""
    splits = forest.tree_leaves - 1
    first = np.repeat(np.cumsum(forest.tree_leaves) - forest.tree_leaves, splits).tolist()
    children = zip(forest.left_leaves.tolist(), forest.right_leaves.tolist(), strict=True)
    for split, (left, right) in enumerate(children):
        if left > 1:
            first[split + 1] = first[split]
        if right > 1:
            first[split + left] = first[split] + left
    return np.array(first, np.intp)
