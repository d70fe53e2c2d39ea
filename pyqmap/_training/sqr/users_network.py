"""Train the user's own module, just as Tagasovska and Lopez-Paz (2019) describe."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from pyqmap._training.learner import History, Sources
from pyqmap._training.rows.batches import Batch
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run
from pyqmap._training.sqr.descent import (
    Scores,
    Settings,
    Trainee,
    descend,
    training_mode,
    without_autocast,
)
from pyqmap._training.sqr.networks import JUDGED_LEVELS, pinball
from pyqmap._training.sqr.supply import Supply
from pyqmap._weighted import centre_and_width, pinball_losses


class UsersNetwork(Trainee):
    """A module whose `forward(x, tau)` gives quantiles in the target's own units.

    Pickled quantile models name this module, this class, `quantiles`, `module` and `device`.
    """

    def __init__(self, module: nn.Module, width: float, device: str) -> None:
        super().__init__()
        self.module = copy.deepcopy(module).to(device, torch.float32)
        self.width, self.device = width, device

    def forward(self, x: Tensor, tau: Tensor) -> Tensor:
        quantiles = self.module(x, tau)
        if not isinstance(quantiles, Tensor) or quantiles.shape != tau.shape:
            found = getattr(quantiles, "shape", type(quantiles).__name__)
            raise ValueError(
                f"network returned {found} for {len(tau)} rows; its forward(x, tau) must return "
                "a tensor of shape (n,), so squeeze a last axis of length 1"
            )
        return quantiles

    def loss(self, batch: Batch, rng: np.random.Generator) -> Tensor:
        tau = self._tensor(rng.random(len(batch.values)).clip(1e-7, 1 - 1e-7))
        residuals = self._tensor(batch.values) - self(self._tensor(batch.features), tau)
        return (pinball(residuals, tau) * self._tensor(batch.weights / self.width)).mean()

    def scores(self, batch: Batch) -> Scores:
        quantiles = self.quantiles(batch.features, JUDGED_LEVELS)
        losses = pinball_losses(batch.values, quantiles, JUDGED_LEVELS)
        weights = np.repeat(batch.weights, len(JUDGED_LEVELS))
        _, width = centre_and_width((batch.values[:, None] - quantiles).ravel(), weights)
        return Scores(losses, np.full(len(losses), width), losses)

    def quantiles(self, features: Floats, alphas: Floats) -> Floats:
        """`(n, len(alphas))`, which may cross."""
        with torch.no_grad(), without_autocast(self.device):
            x = self._tensor(features)
            columns = [self(x.clone(), x.new_full((len(x),), alpha)) for alpha in alphas.tolist()]
        return torch.stack(columns, 1).cpu().numpy().astype(np.float64)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def train_users_network(
    module: nn.Module, sources: Sources, settings: Settings, run: Run
) -> tuple[UsersNetwork, History]:
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise ValueError(
            f"network is a {type(module).__name__} with no parameter that requires a gradient; "
            "give it some, or unfreeze it with requires_grad_()"
        )
    rng = np.random.default_rng(run.seed)
    supply = Supply.of(sources, settings.batch_size, rng, run)
    if not len(supply.held_out.values):  # too few rows to spare any
        supply = supply._replace(held_out=supply.pilot)
    with training_mode(settings.device), _seeded(settings.device, rng):
        _, width = centre_and_width(supply.pilot.values, supply.pilot.weights)
        network = UsersNetwork(module, width, settings.device)
        network.eval().quantiles(supply.pilot.features[:2], JUDGED_LEVELS)  # sizes any lazy layers
        network, history = descend(network, supply, settings, rng, run.report)
    network.device = "cpu"  # so that the model unpickles on a machine without the training device
    return network.cpu(), history


@contextmanager
def _seeded(name: str, rng: np.random.Generator) -> Iterator[None]:
    """Layers such as dropout draw from torch's global generators, which are restored after."""
    device = torch.device(name)
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        seed = int(rng.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            getattr(torch, device.type).set_rng_state(state, device)
        yield
