"""Networks, one event at a time."""

import numpy as np

from pyqmap._engine.networks import UNIT_GROUP
from pyqmap._engine.numba_kernel.common import clamp
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack
from pyqmap._engine.numba_kernel.vectors import Vector, store, vectors_of, where
from pyqmap._model.limits import MAX_WIDTH

_load, _spread = vectors_of(np.float32, UNIT_GROUP)
_load_four, _ = vectors_of(np.float32, 4)
_new_units, _new_group = on_stack(np.float32, MAX_WIDTH), on_stack(np.float32, UNIT_GROUP)


@inline
def rectified(t: Vector) -> Vector:
    s = where(t > 0.0, t, 0.0)
    s = where(s < 1.0, s, 1.0)
    return s * (t - s * 0.5)


@inline
def apply_layer(layer: Pointer, rectify: bool, units: Pointer, out: Pointer) -> None:
    for first in range(0, layer.n_outputs, UNIT_GROUP):
        sums = _load(layer.biases + first)
        for index in range(layer.n_inputs):
            sums = sums + _load(layer.weights + layer.n_outputs * index + first) * units[index]
        store(out + first, rectified(sums) if rectify else sums)


@jit
def apply_trunks(stage: Pointer, values: Pointer, hidden: Pointer) -> None:
    """`values[input]` is the event's value of each input."""
    units, spare = _new_units(), _new_units()
    for index in range(stage.n_trunks):
        trunk = stage.trunks[index]
        for unit in range(trunk.layers[0].n_inputs):
            ramp = trunk.ramps[unit]
            v = clamp((values[ramp.input] - ramp.centre) * ramp.slope, -1.0, 1.0)
            units[unit] = v * (1.5 - 0.5 * v * v)
        for layer in range(trunk.n_layers):
            last = layer + 1 == trunk.n_layers
            out = hidden + trunk.offset if last else spare
            apply_layer(trunk.layers[layer], not last, units, out)
            units, spare = spare, units


@jit
def apply_head(head: Pointer, hidden: Pointer) -> float:
    sums, group = _spread(0.0), _new_group()
    for first in range(0, head.width, UNIT_GROUP):
        shifted = _load(hidden + head.offset + first) + _load(head.shift + first)
        sums = sums + _load(head.weight + first) * rectified(shifted)
    store(group, sums)
    four = _load_four(group)
    for first in range(4, UNIT_GROUP, 4):
        four = four + _load_four(group + first)
    store(group, four)
    return float((group[0] + group[2]) + (group[1] + group[3]))
