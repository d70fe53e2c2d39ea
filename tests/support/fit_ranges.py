"""Targets with bounds, atoms and steps, and how well a map of one closes."""

from functools import partial

import numpy as np
from fit_samples import DATA, SIM, fit, response, sample
from scipy import stats

fit_on_a = partial(fit, x="a")  # one control halves the cost


def isolation(t, z, side):
    return np.maximum(z + 0.5 + 0.6 * t["a"] - 0.4 * side, 0) * (1 + 0.3 * side)


def unmeasured(t, z, side):
    return np.where(z < -1.2 + 0.4 * t["a"] + 0.5 * side, -999.0, response(t, z, side))


def counts(t, z, side):
    mean = (3 + 2 * t["a"]) * (1 + 0.3 * side)
    return (stats.poisson.cdf(np.c_[:20], mean) < stats.norm.cdf(z)).sum(axis=0)


def closure(qmap, value, side=SIM, size=30_000):
    """Mapped events of one side, and fresh events of the other."""
    events = sample(size, side, value, seed=9)
    truth = events | {"y": value(events, events["z"], 1 - side)}
    return events | qmap.map_events(events, key=np.arange(size)), truth


def distance(ours, theirs):
    """The greatest KS distance in two halves of a control."""
    halves = ours["a"] < 0, ours["a"] >= 0
    return max(
        stats.ks_2samp(ours["y"][h], theirs["y"][h], method="asymp").statistic for h in halves
    )


KEY = np.arange(40_000)


def rain(t, z, side):
    return np.maximum(z + 0.3 - 0.3 * side, 0) ** 1.5 * (3 + side)


def trace(t, z, side):
    mm = rain(t, z, side)
    return np.where((mm > 0) & (mm < 0.6 + 0.3 * t["a"]) & (side == DATA), 0.21, mm)


def mapped(qmap, value, side=SIM):
    events = sample(len(KEY), side, value, seed=9)
    ours = qmap.map_events(events, key=KEY)["y"]
    return events["a"], ours, value(events, events["z"], 1 - side)
