"""Samples whose target has a level and a correction for each module."""

import numpy as np


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def modules(levels, shifts, side, size, seed=0, widths=1.0):
    """The same seed gives the same events on both sides, so side 1 is the true map of side 0.

    `widths` is the data's width in each module. The simulation's is 1.
    """
    rng = np.random.default_rng(seed)
    module, noise = rng.integers(0, len(shifts), size), rng.normal(size=size)
    spread = np.broadcast_to(widths, len(shifts))[module] ** side
    y = np.broadcast_to(levels, len(shifts))[module] + side * shifts[module] + spread * noise
    return {"module": module, "eta": rng.uniform(-2, 2, size), "y": y}


def samples(draw, size):
    return draw(0, size, seed=0), draw(1, size, seed=1)


def error_of(qmap, draw, target="y"):
    events, truth = (draw(side, 20_000, seed=2) for side in (0, 1))
    return rms(qmap.map_events(events)[target] - truth[target])
