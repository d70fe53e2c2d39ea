"""What must hold for any map that a parser accepts."""

import pickle
import warnings

import numpy as np
from numpy.testing import assert_array_equal

import pyqmap
from pyqmap._model import Forest

BACKENDS = [name for name in pyqmap.backends() if name != "numba"]
BATCH, FEW = 400, 30  # above and below the size at which many trees map events one at a time
EXTREMES = [0.0, -0.0, 5e-324, 1e-36, 1e38, -1e38, 1e308, -1e308]
NON_FINITE = [np.nan, np.inf, -np.inf]


def events_for(qmap):
    """Values on the map's own thresholds, bounds and atoms. The first ten rows may hold NaN."""
    rng = np.random.default_rng(0)
    special = list(EXTREMES)
    for stage in qmap._model.stages:
        special += [*stage.bounds, *stage.atoms, *stage.support(stage.sim)]
        special += [t for p in stage.parts if isinstance(p, Forest) for t in p.threshold[:4]]
    table = rng.normal(size=(len(qmap.inputs), BATCH))
    odd = rng.random(table.shape) < 0.3
    table[odd] = rng.choice(np.nan_to_num(special), odd.sum())
    table[:, :10] = rng.choice([*NON_FINITE, 0.5, -0.5], (len(table), 10))
    events = dict(zip(qmap.inputs, table, strict=True))
    for control in qmap.controls:
        if control.labels:
            events[control.name] = rng.choice(np.array(control.labels, object), BATCH)
    return events


def check(qmap):
    """Finite in gives finite out, and every route gives the same bits, for each member too."""
    warnings.filterwarnings("ignore", "over 10% of the events")  # these events are odd by design
    repr(qmap)
    for member in (*qmap.replicas, *qmap.variations.values()):
        check(member)
    events, key = events_for(qmap), np.arange(BATCH)
    few = {name: column[:FEW] for name, column in events.items()}
    results = []
    for backend in BACKENDS:
        options = {"backend": backend, "threads": 1}
        batch = _rows(qmap.map_events(events, key=key, **options))
        singly = _rows(qmap.map_events(few, key=key[:FEW], **options))
        assert np.isfinite(batch[10:]).all(), f"{backend} gave a result that is not finite"
        assert np.isfinite(singly[10:]).all(), f"{backend} gave a result that is not finite"
        results += [(batch, slice(None)), (singly, slice(FEW))]
    one = qmap.map_event(*(column[10] for column in events.values()), key=10)
    results.append((np.reshape(one, (1, -1)), slice(10, 11)))
    for result, rows in results[1:]:
        assert_array_equal(result, results[0][0][rows])

    together = qmap.map_with_uncertainties(events, key=key, threads=1)
    of_members = [*together.replicas, *together.variations.values()]
    for member, found in zip([*qmap.replicas, *qmap.variations.values()], of_members, strict=True):
        assert_array_equal(_rows(found), _rows(member.map_events(events, key=key, threads=1)))

    inverse = pickle.loads(pickle.dumps(qmap.inverse()))
    assert np.isfinite(_rows(inverse.map_events(events, key=key, threads=1))[10:]).all()
    cdf = _rows(qmap.cdf(few, "data", threads=1))[10:]
    assert ((cdf >= 0) & (cdf <= 1)).all(), "a cdf is not a probability"
    for quantiles in qmap.quantiles(few, "sim", threads=1).values():
        assert (quantiles[10:, 1:] >= quantiles[10:, :-1]).all(), "quantiles cross"


def _rows(columns):
    return np.transpose(list(columns.values()))
