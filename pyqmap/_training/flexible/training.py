"""Train the default fit's network on what an additive model has left, in all samples at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.shrinkage import shrunk
from pyqmap._training.flexible.layers import Layers, head_gain
from pyqmap._training.flexible.mixture import Mixture, MixtureRows
from pyqmap._training.flexible.network import Flexible
from pyqmap._training.flexible.optimiser import Optimiser
from pyqmap._training.learner import Sources
from pyqmap._training.rows.batches import Batch, batches, first_rows, held_out
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import in_chunks
from pyqmap._training.running.run import Run


class _PlacedBatch(NamedTuple):
    batch: Batch
    places: MixtureRows

    @property
    def weights(self) -> Floats:
        return self.batch.weights

    def take(self, rows: NDArray[np.intp]) -> "_PlacedBatch":
        return _PlacedBatch(
            self.batch.take(rows), MixtureRows._make(own[rows] for own in self.places)
        )


def fit_network(
    sources: Sources, additive: LocationScale, mixes: bool, to_beat: Floats, run: Run
) -> Flexible | None:
    """Train a network on what `additive` leaves, and return it if it beats a rival.

    `to_beat` is the rival's `-log density` for each row of `held_out(sources)`. If `mixes`, the
    network mixes several lines. Otherwise it only changes the location and the width.
    """
    rng, pilot = np.random.default_rng(run.seed), Batch.of(first_rows(sources))
    if len(to_beat) < constants.NETWORK_HELD_ROWS or not np.ptp(pilot.features, 0).any():
        return None
    sizes, widths = np.array([source.size for source in sources]), constants.NETWORK_WIDTHS
    layers, unit = Layers.of(pilot, sizes), np.exp(additive.log_width.function.constants.mean())
    mixture = Mixture.of(pilot.values, float(unit), constants.MIXTURE_LINES if mixes else 1)
    heads = np.zeros((2 * (2 + mixture.n_lines), widths[-1] + 1), np.float32)
    start = [*layers.initial_layers(widths, rng), heads, mixture.initial_slopes()]
    optimiser, prepare = Optimiser(start, len(widths)), partial(_prepared, additive, mixture)
    keeper = _BestNetwork(prepare(held_out(sources)), to_beat)

    rows = np.clip(constants.NETWORK_ROUNDS * sizes.sum(), *constants.NETWORK_ROWS)
    steps = int(rows / constants.BATCH_ROWS)
    endless = batches(sources, prepare, constants.BATCH_ROWS, rng, run)
    for step, (batch, places) in enumerate(islice(endless, steps), start=1):
        *weights, slopes = optimiser.weights
        way = layers.forward(weights, batch.features, batch.sample)
        shares = (batch.weights / len(batch.weights)).astype(np.float32)
        by_output, by_slope = mixture.gradients(slopes, way.outputs, places, shares)
        rate = constants.LEARNING_RATE * min(step / constants.WARM_UP, 1) * (1 - step / (steps + 1))
        optimiser.step([*layers.backward(weights, way, by_output), by_slope], rate)
        run.report(step / steps)
        if step % (steps // constants.CHECKS) == 0:
            keeper.check(Flexible(layers, mixture, [own.copy() for own in optimiser.average]))
            if keeper.has_ended:
                break
    if keeper.best is None or len(sources) == 1:
        return keeper.best
    return _with_shrunk_differences(keeper.best, endless, sizes.sum())


class _BestNetwork:
    """Keeps the network that does best on the held-out rows, if any beats the rival."""

    def __init__(self, held: _PlacedBatch, to_beat: Floats) -> None:
        self._held, self._to_beat, self._gains = held, to_beat, list[float]()
        self.best: Flexible | None = None

    def check(self, flexible: Flexible) -> None:
        batch, places = self._held
        outputs = flexible.outputs(batch.features, batch.sample)
        gains = self._to_beat - flexible.mixture.losses(flexible.weights[-1], outputs, places)
        gain = batch.weights @ gains.clip(-constants.MOST_GAIN, constants.MOST_GAIN)
        self._gains.append(float(np.nan_to_num(gain / batch.weights.sum(), nan=-np.inf)))
        if self._gains[-1] > 0 and self._gains[-1] == max(self._gains):
            self.best = flexible

    @property
    def has_ended(self) -> bool:
        """Whether to stop: the last checks gained little, or the rival is out of reach.

        It is out of reach if twice the gain of the later half of the checks would not catch it.
        """
        gains, recent = self._gains, constants.CHECKS // 4
        if len(gains) <= recent:
            return False
        best = max(gains)
        has_stalled = best < max(gains[:-recent]) + constants.NETWORK_PROGRESS
        return has_stalled or best + 2 * (best - gains[len(gains) // 2 - 1]) < 0


def _with_shrunk_differences(
    flexible: Flexible, endless: Iterator[_PlacedBatch], rows: float
) -> Flexible:
    """The network with the noise taken out of each output's difference between the samples.

    A difference is linear in the last layer, so it is shrunk like an effect. Its noise follows
    from the rows' scores. The priors favour its best measured directions, more or less strongly.
    """
    *weights, heads, slopes = flexible.weights
    n_outputs, size = len(heads) // 2, heads.shape[1]
    information, total = np.zeros((n_outputs, size, size)), 0.0
    for batch, places in islice(endless, 3 * constants.JUDGED_ROWS // constants.BATCH_ROWS):
        way = flexible.layers.forward([*weights, heads], batch.features, batch.sample)
        ones = np.ones_like(way.contrasts)
        by_output, _ = flexible.mixture.gradients(slopes, way.outputs, places, ones)
        scores = (by_output * way.contrasts * head_gain(size - 1))[:, None] * way.inputs[-1]
        sizes = np.abs(batch.weights).astype(np.float32)
        information += (scores * sizes) @ scores.swapaxes(1, 2)
        total += sizes.sum()
    heads = heads.copy()
    for difference, own in zip(heads[n_outputs:], information * rows / total, strict=True):
        values, vectors = np.linalg.eigh(own)
        values = values.clip(min=1e-6 * values.max() + 1e-30)
        priors = np.array([np.diag((values / values.max()) ** power) for power in (0, 0.25, 0.5)])
        kept = shrunk(np.sqrt(values) * (difference @ vectors), np.eye(size), priors)
        difference[:] = vectors @ (kept / np.sqrt(values))
    return replace(flexible, weights=[*weights, heads, slopes])


def _prepared(
    additive: LocationScale, mixture: Mixture, samples: Sequence[StageRows]
) -> _PlacedBatch:
    found = []
    for side, sample in enumerate(samples):
        for rows in in_chunks(sample):
            chunk = additive.pool.chunker(side, rows)
            functions = additive.location.function(chunk), additive.log_width.function.exp(chunk)
            found.append(mixture.placed(rows.values, *functions))
    return _PlacedBatch(
        Batch.of(samples), MixtureRows._make(map(np.concatenate, zip(*found, strict=True)))
    )
