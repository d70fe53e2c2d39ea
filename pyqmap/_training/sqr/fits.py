"""Train the default networks, and hand them back as the parts of a model."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyqmap._model import Part, Side, Sum
from pyqmap._training.learner import Floats, Marks, Quantiles, Run, Sample, Shares, marked_levels
from pyqmap._training.sqr.batches import Batch, Supply, from_samples
from pyqmap._training.sqr.descent import History, Settings, descend, training_mode
from pyqmap._training.sqr.networks import QuantileNetwork, ShareNetwork
from pyqmap._training.sqr.scaling import Ramps, Scaling
from pyqmap._weighted import weighted_quantiles

_SHARE_HIDDEN = 16, 16
_CHUNK = 4096  # rows


def fit_samples(
    samples: Sequence[Sample], alphas: Floats, hidden: Sequence[int], settings: Settings, run: Run
) -> Quantiles:
    rng = np.random.default_rng(run.seed)
    source = from_samples(samples, settings.batch_size, rng)
    if not inputs_vary(source):
        return unconditional(samples, alphas)
    with training_mode(settings.device):
        network, _ = train_quantiles(source, hidden, settings, rng, run)
        marks = [_marks(network, alphas, index, sample) for index, sample in enumerate(samples)]
    exported = network.export(alphas)
    marker = partial(_marks_afar, network.cpu(), alphas) if samples[0].whole else None
    return Quantiles(*exported, marks, marker)


def _marks_afar(network: QuantileNetwork, alphas: Floats, index: int, sample: Sample) -> Marks:
    with training_mode("cpu"):
        return _marks(network, alphas, index, sample)


def train_quantiles(
    source: Supply, hidden: Sequence[int], settings: Settings, rng: np.random.Generator, run: Run
) -> tuple[QuantileNetwork, History]:
    ramps, scaling = Ramps.of(source.pilot), Scaling.of(source.pilot)
    network = QuantileNetwork(ramps, scaling, hidden, source.sizes, rng).to(settings.device)
    return descend(network, source, settings, rng, run.report)


def fit_shares(samples: Sequence[Sample], settings: Settings, run: Run) -> Shares:
    rng = np.random.default_rng(run.seed)
    source = from_samples(samples, settings.batch_size, rng)
    means = np.array([np.average(sample.values, weights=sample.weights) for sample in samples])
    if not inputs_vary(source):
        return Shares((), list(map(Sum, means.tolist())))
    ramps, log_odds = Ramps.of(source.pilot), np.log(means / (1 - means))
    with training_mode(settings.device):
        network = ShareNetwork(ramps, log_odds, _SHARE_HIDDEN, source.sizes, rng)
        network, _ = descend(network.to(settings.device), source, settings, rng, run.report)
    return Shares(*network.export())


def inputs_vary(source: Supply) -> bool:
    return bool(np.ptp(source.pilot.features, axis=0).any())


def unconditional(samples: Sequence[Sample], alphas: Floats) -> Quantiles:
    """Each sample's own quantiles, which no network could better without inputs."""
    tables = [weighted_quantiles(sample.values, sample.weights, alphas) for sample in samples]
    marks = []
    for sample, table in zip(samples, tables, strict=True):
        marks.append(Marks(*np.tile(table[marked_levels(len(table)), None], len(sample.values))))
    return Quantiles(list[Part](), [Side(tuple(map(Sum, t.tolist()))) for t in tables], marks)


def _marks(network: QuantileNetwork, alphas: Floats, index: int, sample: Sample) -> Marks:
    rows = Batch(sample.features, sample.values, sample.weights, np.full(len(sample.values), index))
    chunks = (rows.take(slice(i, i + _CHUNK)) for i in range(0, len(sample.values), _CHUNK))
    marked = alphas[marked_levels(len(alphas))]
    return Marks(*np.concatenate([network.quantiles(c, marked) for c in chunks]).T)
