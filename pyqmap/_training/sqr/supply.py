"""The batches that a network in torch is trained and judged on."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Sources
from pyqmap._training.rows.batches import Batch, batches, first_rows, held_out
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run


class Supply(NamedTuple):
    batches: Iterator[Batch]  # without end
    held_out: Batch
    pilot: Batch  # rows of every sample, from which to choose ramps and scales
    sizes: Floats  # each sample's effective rows

    @classmethod
    def of(cls, sources: Sources, batch_size: int, rng: np.random.Generator, run: Run) -> Self:
        pilot, sizes = Batch.of(first_rows(sources)), np.array([own.size for own in sources])
        if sources[0].simulator is None:
            endless = batches(sources, Batch.of, batch_size, rng, run)
            return cls(endless, Batch.of(held_out(sources)), pilot, sizes)

        def draw(size: int = batch_size) -> Batch:
            return Batch.of([sources[0].simulated(size, rng)])

        judged = draw(constants.JUDGED_ROWS)
        drawn = (draw() for _ in count())
        return cls((batch for batch in drawn if len(batch.values)), judged, pilot, sizes)

    @property
    def can_train(self) -> bool:
        """Whether some input varies, and some rows are held out to say when to stop."""
        return bool(np.ptp(self.pilot.features, axis=0).any()) and len(self.held_out.values) > 0
