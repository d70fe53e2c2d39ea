"""Samples whose true map is known: a target is an increasing function of a normal draw `z`."""

import numpy as np
import pytest

import pyqmap

SIM, DATA = 0, 1
PLAIN = pyqmap.Trees(shared=False, n_estimators=30, learning_rate=0.2, num_leaves=4)
LEARNERS = pytest.mark.parametrize("learner", [pyqmap.Trees(), PLAIN], ids=["shared", "plain"])


def usual_controls(rng, size, side):
    return {"a": rng.uniform(-1, 1, size), "b": rng.exponential(1, size)}


def response(t, z, side):
    return 8 + t["a"] + 0.2 * t["b"] + side * (0.5 + 0.3 * t["a"]) + (1 + 0.1 * side) * z


def sample(size, side, value=response, controls=usual_controls, seed=None):
    rng = np.random.default_rng(side if seed is None else seed)
    table = controls(rng, size, side) | {"z": rng.standard_normal(size)}
    return table | {"y": value(table, table["z"], side)}


def pair(size, value=response, controls=usual_controls):
    return sample(size, SIM, value, controls), sample(size, DATA, value, controls)


def fit(sim, data, **options):
    controls = [name for name in sim if name in ("a", "b", "c")]
    if options.get("learner") is PLAIN:  # which pays for each level
        options.setdefault("alphas", [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
    return pyqmap.fit(sim, data, **{"x": controls, "y": "y", "threads": 1} | options)


def errors(qmap, value=response, controls=usual_controls):
    """The distances from the true map on fresh events, in widths."""
    events = sample(10_000, SIM, value, controls, seed=9)
    one = np.ones(10_000)
    width = (value(events, one, DATA) - value(events, -one, DATA)) / 2
    corrected = qmap.map_events(events, key=np.arange(10_000))["y"]
    return (corrected - value(events, events["z"], DATA)) / np.where(width > 0, width, 1)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def rows(table, which):
    return {name: column[which] for name, column in table.items()}
