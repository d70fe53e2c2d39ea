"""Weights for quantities of whole events or of pairs, where the map's inputs are per object.

The reweighting gives each object its own factor, which leaves none for an event. So events are
reweighted afresh: in their number of objects, in the controls of their first few objects, and in
each control's mean, minimum and maximum.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyqmap._validation.samples.reading import GivenSample, weight_argument
from pyqmap._validation.samples.reweight import balance
from pyqmap._validation.samples.table import Integers, WeightedTable
from pyqmap._validation.samples.user_tables import flattened
from pyqmap._weighted import Numbers

_LEADING = 2  # objects of an event, whose controls it is reweighted in


def event_weights(
    given: Mapping[str, GivenSample],
    objects: Mapping[str, WeightedTable],
    events: Mapping[str, Integers],
    controls: Sequence[str],
) -> dict[str, Numbers]:
    """The final weight of each event of "sim" and of "data".

    `objects` has each side's kept rows, and `events` the event of each of its flat rows.
    """
    # An event without an object gets each control's lowest value.
    fillers = {name: min(own.columns[name].min() for own in objects.values()) for name in controls}
    tables = {}
    for side, own in given.items():
        counts = np.bincount(events[side][own.kept], minlength=own.n_events)
        columns = _event_columns(objects[side], counts, fillers)
        weights = given_event_weights(own)
        tables[side] = WeightedTable(columns, weights / np.abs(weights).max())
    sim, data = tables["sim"], tables["data"]
    sim_factors, data_factors = balance(sim, data, list(sim.columns))
    return {"sim": sim.weights * sim_factors, "data": data.weights * data_factors}


def _event_columns(
    objects: WeightedTable, counts: Integers, fillers: Mapping[str, Any]
) -> dict[str, Numbers]:
    """What events are reweighted in. `counts` is each event's number of objects."""
    firsts = np.cumsum(counts) - counts
    columns: dict[str, Numbers] = {"the number of objects": counts.astype(np.float64)}
    for name, filler in fillers.items():
        for place in range(_LEADING):
            values = objects.columns[name].take(firsts + place, mode="clip")
            columns[f"{name}[{place}]"] = np.where(counts > place, values, filler)
        values = objects.columns[name].astype(np.float64)
        for word, join in ("mean", np.add), ("minimum", np.minimum), ("maximum", np.maximum):
            joint = np.full(len(counts), filler, float)
            joint[counts > 0] = join.reduceat(values, firsts[counts > 0])
            columns[f"{word} of {name}"] = joint
        columns[f"mean of {name}"] /= np.maximum(counts, 1)
    return columns


def given_event_weights(given: GivenSample) -> Numbers:
    """The user's weight of each event. One that is not finite becomes 0."""
    if given.weight is None:
        return np.ones(given.n_events)
    argument = weight_argument(given.name)
    weight = given.table[given.weight] if isinstance(given.weight, str) else given.weight
    columns, events = flattened({argument: weight}, [argument], given.n_events)
    if not np.array_equal(events, np.arange(given.n_events)):
        raise ValueError(
            f"{argument} is per object, but a derived quantity or a cut is not; "
            "give a weight for each event, or derive a value for each object"
        )
    return np.where(np.isfinite(columns[argument]), columns[argument], 0).astype(np.float64)
