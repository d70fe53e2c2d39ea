"""Lay out the networks of a stage: see `csrc/kernel/network.hpp`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import structs
from pyqmap._model import Network, Trunk

UNIT_GROUP = 32  # kUnitGroup


class Networks:
    """A stage's trunks, whose numbers stand side by side among an event's `n_hidden` values."""

    def __init__(self, arena: structs.Arena, trunks: Sequence[Trunk]) -> None:
        self._arena = arena
        self._offsets: dict[Trunk, int] = {}
        self.n_hidden = 0
        for trunk in trunks:
            self._offsets[trunk] = self.n_hidden
            self.n_hidden += len(_padded(trunk.biases[-1]))
        self.trunks = [self._trunk(trunk) for trunk in trunks]

    def add(self, network: Network) -> int:
        """The address of the part's struct."""
        shift, weight = _padded(network.shift), _padded(network.weight)
        offset = self._offsets[network.trunk]
        head = self._arena.record(
            structs.HEAD, offset=offset, width=len(shift), shift=shift, weight=weight
        )
        part = self._arena.record(structs.PART, bias=0.0, n_groves=0, groves=0, head=[head])
        return self._arena.address(structs.PART, [part])

    def _trunk(self, trunk: Trunk) -> structs.Record:
        layers = [
            self._arena.record(
                structs.LAYER,
                n_inputs=weights.shape[1],
                n_outputs=len(_padded(biases)),
                weights=_padded(weights.T),
                biases=_padded(biases),
            )
            for weights, biases in zip(trunk.weights, trunk.biases, strict=True)
        ]
        return self._arena.record(
            structs.TRUNK,
            ramps=list(zip(trunk.feature, trunk.centre, trunk.slope, strict=True)),
            n_layers=len(layers),
            layers=layers,
            offset=self._offsets[trunk],
        )


def _padded(units: NDArray[np.float32]) -> NDArray[np.float32]:
    """Zeros fill the last axis up to whole groups."""
    zeros = np.zeros((*units.shape[:-1], -units.shape[-1] % UNIT_GROUP), np.float32)
    return np.concatenate([units, zeros], axis=-1)
