"""Let a sample whose control is constant stand for each of the other sample's values."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._model.provenance import constants_in_sim
from pyqmap._tables import read_events
from pyqmap._tables.text import with_labels
from pyqmap._validation.samples.reading import GivenSample


def with_drawn_controls(
    qmap: QuantileMap, sim: GivenSample, data: GivenSample
) -> tuple[GivenSample, GivenSample]:
    """If the map was fitted with a constant control, each row of that sample gets a random value.

    It comes from the other sample. A column that the user has filled with several values stays.
    """
    if qmap._model.inverted:
        return sim, _drawn(qmap, data, sim)
    return _drawn(qmap, sim, data), data


def drawn_columns(qmap: QuantileMap, given: GivenSample) -> dict[str, Any]:
    """The drawn controls as a user's function sees them: in the targets' shape, and as labels."""
    if not given.constants:
        return {}
    restore, columns = read_events(given.table, qmap.inputs, qmap._codebooks).restore, {}
    for name in given.constants:
        [column] = restore([given.inputs[name]], len(qmap.inputs) - 1)
        codebook = qmap._codebooks.get(name)
        columns[name] = with_labels(column, codebook.labels) if codebook else column
    return columns


def _drawn(qmap: QuantileMap, own: GivenSample, other: GivenSample) -> GivenSample:
    columns = {name: own.inputs[name][own.kept] for name in constants_in_sim(qmap._model)}
    constants = {name: c[0] for name, c in columns.items() if c.min() == c.max()}
    if not constants:
        return own
    sizes, rng = np.abs(other.weights).astype(np.float64), np.random.default_rng(0xE7A)
    rows = rng.choice(np.flatnonzero(other.kept), len(own.kept), p=sizes / sizes.sum())
    drawn = {name: other.inputs[name][rows] for name in constants}
    return replace(own, inputs=own.inputs | drawn, constants=constants)
