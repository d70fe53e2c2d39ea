"""Small inputs for the private steps of the default fit."""

import numpy as np

from pyqmap._training.learner import Run, Sample
from pyqmap._training.shared.candidates import Candidates, binned_inputs
from pyqmap._training.shared.location_scale import LocationScale
from pyqmap._training.shared.pool import Progress
from pyqmap._training.shared.regression import Scope
from pyqmap._training.shared.search import find_effects
from pyqmap._training.shared.transforms import Transform

PROGRESS = Progress(Run(seed=0, threads=1, report=lambda done: None))
UNCHANGED = Transform("identity", 0.0, 1.0)


def uniform_sample(size, value, inputs=2, seed=0, **options):
    """`value(x, z)`, for inputs `x[k]` in [-1, 1] and a normal draw `z`."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (inputs, size))
    return Sample(x.T, value(x, rng.standard_normal(size)), np.ones(size), **options)


def first_model(*samples):
    candidates = Candidates(binned_inputs(samples, 1_000), sum(len(s.values) for s in samples))
    return LocationScale.of(samples, UNCHANGED, candidates, PROGRESS)


def searched_model(*samples):
    model = first_model(*samples)
    find_effects(model, Scope.MAIN_EFFECTS)
    find_effects(model, Scope.ALL_PAIRS)
    return model


def chunks_of(model):
    return model.pool.gather(lambda chunk: chunk)
