"""Train on one sample or a simulator, for `fit_quantiles`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from pyqmap._model import Part, Side
from pyqmap._training.learner import Floats, Run, Sample
from pyqmap._training.sqr.batches import Sampler, from_sampler, from_samples
from pyqmap._training.sqr.descent import History, Settings, training_mode
from pyqmap._training.sqr.fits import inputs_vary, train_quantiles, unconditional
from pyqmap._training.sqr.networks import JUDGED_LEVELS, pinball
from pyqmap._training.sqr.users_network import train_users_network
from pyqmap._weighted import weighted_quantiles

# The parts and side of a model, or a function from features and levels to quantiles.
Fitted = tuple[Sequence[Part], Side] | Callable[[Floats, Floats], Floats]


def fit_single(
    rows: Sample | Sampler,
    alphas: Floats,
    network: torch.nn.Module | Sequence[int],
    settings: Settings,
    run: Run,
) -> tuple[Fitted, History]:
    """`network` is the user's module, or the default network's widths."""
    rng, rows_rng = np.random.default_rng(run.seed).spawn(2)
    if isinstance(rows, Sample):
        source = from_samples([rows], settings.batch_size, rows_rng)
    else:
        source = from_sampler(rows, settings.batch_size, rows_rng)
    with training_mode(settings.device):
        if isinstance(network, torch.nn.Module):
            own, history = train_users_network(network, source, settings, rng)
            return own.quantiles, history
        if inputs_vary(source) and np.ptp(source.pilot.values) > 0:
            default, history = train_quantiles(source, network, settings, rng, run)
            parts, [side] = default.export(alphas)
            return (parts, side), history
    sample = rows if isinstance(rows, Sample) else Sample(*source.pilot[:3])
    residuals = sample.values[:, None] - weighted_quantiles(
        sample.values, sample.weights, JUDGED_LEVELS
    )
    losses = pinball(torch.from_numpy(residuals), torch.from_numpy(JUDGED_LEVELS)).mean(1).numpy()
    loss = float(np.average(losses, weights=sample.weights))
    return ((), unconditional([sample], alphas).sides[0]), History([0], [loss])
