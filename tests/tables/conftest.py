import numpy as np
import pytest

import pyqmap


def _sample(rng, size, shift=0.0):
    pt, rho = rng.uniform(20, 80, size), rng.uniform(0, 40, size)
    isolated = rng.random(size) < 0.5 - shift
    return {
        "pt": pt.astype(np.float32),
        "rho": rho,
        "width": rng.normal(1 + shift + pt / 100 + rho / 50, 0.2).astype(np.float32),
        "iso": np.where(isolated, 0, rng.exponential(1 + shift, size)),
        "hits": rng.poisson(40 - 20 * shift, size).astype(np.int16),
    }


@pytest.fixture(scope="session")
def sample():
    """`sample(rng, size, shift)` has the inputs of `qmap`."""
    return _sample


@pytest.fixture(scope="session")
def options():
    learner = pyqmap.Trees(shared=False, n_estimators=4, num_leaves=4)
    return {"x": ["pt", "rho"], "learner": learner, "alphas": [0.1, 0.5, 0.9], "threads": 1}


@pytest.fixture(scope="session")
def qmap(options):
    """A chain of a float32 target, one with an atom and an integer one."""
    rng = np.random.default_rng(0)
    targets = ["width", pyqmap.Target("iso", atom=0), pyqmap.Target("hits", step=1)]
    return pyqmap.fit(_sample(rng, 2000), _sample(rng, 2000, 0.2), y=targets, **options)
