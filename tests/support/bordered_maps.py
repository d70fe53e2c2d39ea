"""Random borders and trends for hand-built maps."""

import math
from dataclasses import replace

import numpy as np

from pyqmap._model import Border, Trend

# The maps of maps.py that also come with borders, and the targets of each that scale.
BORDERED = {
    "chain": "",
    "network tails": "z",
    "tails and an atom": "zw",
    "shapes": "z",
    "warp": "y",
    "warps and atoms": "",
    "limits": "yz",
    "mantissa": "",
    "periodic controls": "",
    "angles": "",
    "a compass": "",
    "smooth orders": "z",
    "a total and its parts": "y",
    "between two": "",
    "ordered counts": "y",
}
# Each input has rows from -1.9 to 0.3 and from 0.9 to 1.7. The first interval ends before any atom.
INTERVALS = (-50.0, -1.9, -1.9), (0.3, 0.65, 0.3), (0.65, 0.9, 0.9), (1.7, math.inf, 1.7)


def random_trend(rng, index, stage, count):
    """Like a fitted one, it starts by changing nothing, and keeps the kind of values."""

    def table(spread, size=(2, count)):
        steps = rng.normal(0, spread, size)
        return np.cumsum(steps * (np.arange(count) > 0), axis=-1)

    only_scales = stage.bounds[0] == 0 and not stage.step
    shifts, scales = table(0 if only_scales else 0.4), np.exp(table(0 if stage.step else 0.2))
    doubts = np.abs(table(0.5, count)) * (rng.random() < 0.7)
    shifts, scales = (tuple(map(tuple, own.tolist())) for own in (shifts, scales))
    odds = scales[::-1] if stage.atoms and count % 2 else ()
    return Trend(index, shifts, scales, tuple(doubts.tolist()), bool(rng.random() < 0.5), odds)


def with_borders(model, scaling="", seed=0):
    rng, n_controls, borders = np.random.default_rng(seed), len(model.controls), []
    for index in range(len(model.inputs) - 1):
        for low, high, at in INTERVALS:
            distances = np.cumsum([0, *rng.uniform(0.1, 0.8, rng.integers(1, 5))])
            trends = tuple(
                random_trend(rng, number, stage, len(distances))
                for number, stage in enumerate(model.stages)
                if n_controls + number > index and rng.random() < 0.7
            )
            if rng.random() < 0.8:
                low = -math.inf if low == -50 and index < n_controls else low
                borders.append(Border(index, low, high, at, tuple(distances.tolist()), trends))
    stages = tuple(
        replace(
            own,
            sim=replace(own.sim, scales_from=1.75, far_factor=0.9),
            data=replace(own.data, scales_from=3.0, far_factor=1.1),
        )
        if own.target.name in scaling
        else own
        for own in model.stages
    )
    return replace(model, stages=stages, borders=tuple(borders))
