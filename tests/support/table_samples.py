"""Small flat and jagged samples, and a quick map for them."""

import functools

import awkward as ak
import numpy as np

import pyqmap

TARGETS = ["width", "iso", "hits"]
CHAIN = ["width", pyqmap.Target("iso", atom=0), pyqmap.Target("hits", step=1)]
OPTIONS = {
    "x": ["pt", "rho"],
    "learner": pyqmap.Trees(shared=False, n_estimators=4, num_leaves=4),
    "alphas": [0.1, 0.5, 0.9],
}


def flat_events(size, seed=1, shift=0.0):
    """A float32 target, one with an atom, an integer one, and keys that no float can hold."""
    rng = np.random.default_rng(seed)
    pt, rho = rng.uniform(20, 80, size), rng.uniform(0, 40, size)
    isolated = rng.random(size) < 0.5 - shift
    return {
        "pt": pt.astype(np.float32),
        "rho": rho,
        "width": rng.normal(1 + shift + pt / 100 + rho / 50, 0.2).astype(np.float32),
        "iso": np.where(isolated, 0, rng.exponential(1 + shift, size)),
        "hits": rng.poisson(40 - 20 * shift, size).astype(np.int16),
        "event": np.arange(size, dtype=np.uint64) + np.uint64(2**63),
        "weight": rng.uniform(1, 2, size),
    }


def jagged_events(size, seed=2, shift=0.0):
    """`rho`, `event` and `weight` are per event, and the other columns per object."""
    counts = np.random.default_rng(seed).poisson(1.5, size)
    objects = flat_events(counts.sum(), seed + 100, shift)
    lists = {name: ak.unflatten(objects[name], counts) for name in ["pt", *TARGETS]}
    return ak.Array(flat_events(size, seed + 200, shift) | lists)


@functools.cache
def quick_map():
    return pyqmap.fit(
        flat_events(2000, 3), flat_events(2000, 4, 0.2), y=CHAIN, threads=1, **OPTIONS
    )
