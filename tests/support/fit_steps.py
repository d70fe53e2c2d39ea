"""Small inputs for the private steps of the default fit."""

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates, binned_inputs
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.regression import Scope
from pyqmap._training.additive.search import find_effects
from pyqmap._training.rows.groups import Grouping
from pyqmap._training.rows.sample import StageRows, Table
from pyqmap._training.running.run import Run

RUN = Run(seed=0)


def sample_of(features, values, weights=None, **options):
    ids = np.random.default_rng(0).integers(2**64, size=len(values), dtype=np.uint64)
    groups = Grouping.of(features, values, len(values))(features, ids)
    weights = np.ones(len(values)) if weights is None else weights
    return StageRows(features, values, weights, ids, groups, **options)


def table_of(weights, **columns):
    return Table(columns, weights, np.arange(len(weights), dtype=np.uint64))


def groups_of(features):
    return sample_of(features, np.zeros(len(features))).groups


def uniform_sample(size, value, inputs=2, seed=0, **options):
    """`value(x, z)`, for inputs `x[k]` in [-1, 1] and a normal draw `z`."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (inputs, size))
    return sample_of(x.T, value(x, rng.standard_normal(size)), **options)


def first_model(*samples):
    most_splines = sum(map(len, samples)) // constants.ROWS_PER_SPLINE
    candidates = Candidates(binned_inputs(samples, constants.MAX_BINS), most_splines)
    return LocationScale.of(samples, candidates, RUN)


def searched_model(*samples):
    model = first_model(*samples)
    find_effects(model, Scope.MAIN_EFFECTS)
    find_effects(model, Scope.ALL_PAIRS)
    return model


def chunks_of(model):
    return model.pool.gather(lambda chunk: chunk)
