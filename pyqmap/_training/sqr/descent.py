"""Gradient descent that stops on held-out loss.

What is judged and kept is a running average of the weights. A map is a small difference between
two distributions, and the jitter of the last few steps would swamp it.
"""

import copy
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from pyqmap._extras import naming_old_versions
from pyqmap._training import constants
from pyqmap._training.learner import History
from pyqmap._training.rows.batches import Batch, cached_blocks
from pyqmap._training.rows.sample import Floats
from pyqmap._training.sqr.supply import Supply


class Settings(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float
    device: str


class Scores(NamedTuple):
    """What held-out rows are judged by, with one number for each row. None of it is random."""

    losses: Floats
    widths: Floats  # by which to judge a change of the loss
    shown: Floats  # the loss in the target's own units


class Trainee(nn.Module, ABC):
    """A network with its loss."""

    @abstractmethod
    def loss(self, batch: Batch, rng: np.random.Generator) -> Tensor:
        """What a step descends."""

    @abstractmethod
    def scores(self, batch: Batch) -> Scores:
        """What held-out rows are judged by."""

    def matrices(self) -> Sequence[Tensor]:
        """The parameters that Muon trains. Adam trains the rest."""
        return ()


T = TypeVar("T", bound=Trainee)


def descend(
    trainee: T,
    supply: Supply,
    settings: Settings,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> tuple[T, History]:
    """The best average of the weights. Call it within `training_mode`."""
    optimiser = _TorchOptimiser(trainee.train(), settings.learning_rate)
    average = copy.deepcopy(trainee).eval()
    means, latest = _trained(average), _trained(trainee)
    stopping = _EarlyStopping(average, supply.held_out, settings)
    next_check = 0
    for step in range(settings.steps + 1):
        if step:
            trainee.loss(next(supply.batches), rng).backward()  # type: ignore[no-untyped-call]
            optimiser.step(min(step / constants.WARM_UP, 1) / (1 + 2 * step / settings.steps))
            _blend(means, latest, (constants.SQR_RECENCY + 1) / (constants.SQR_RECENCY + step))
        if step in (next_check, settings.steps):
            next_check += max(25, step // 8)
            for old, new in zip(average.buffers(), trainee.buffers(), strict=True):
                old.copy_(new.detach())
            stopping.check(step)
            patience = max(constants.SQR_PATIENCE, stopping.last_progress / 2)
            if step - stopping.last_progress > patience:
                break
        report(step / settings.steps)
    average.load_state_dict(stopping.best_state)
    return average, stopping.history


class _EarlyStopping:
    """Keeps the weights that do best on held-out rows, and the last step that made progress."""

    def __init__(self, trainee: Trainee, held_out: Batch, settings: Settings) -> None:
        self.history = History([], [])
        self.last_progress = 0
        self.best_state: dict[str, Any] = {}
        self._trainee, self._held_out, self._settings = trainee, held_out, settings
        self._unrewarded = 0.0  # the gains since the last progress
        self._best_losses: Floats | None = None

    def check(self, step: int) -> None:
        rows, weights = self._held_out, self._held_out.weights
        with torch.no_grad():
            blocks = (rows.take(block) for block in cached_blocks(len(weights)))
            losses, widths, shown = np.hstack([self._trainee.scores(own) for own in blocks])
        if not np.isfinite(losses).all():
            remedy = "check its forward"
            if step:
                remedy = f"lower learning_rate from {self._settings.learning_rate:g}"
            raise ValueError(f"the network's loss is not finite at step {step}; {remedy}")
        total = weights.sum() if weights.sum() > 0 else np.abs(weights).sum()
        self.history.step.append(step)
        self.history.loss.append(float((weights * shown).sum() / total))
        gain = math.inf
        if self._best_losses is not None:
            widths = widths + 0.05 * np.median(widths)
            gain = float((weights * (self._best_losses - losses) / widths).sum() / total)
        if gain > 0:
            self._best_losses, self.best_state = losses, copy.deepcopy(self._trainee.state_dict())
            self._unrewarded += gain
        if self._unrewarded > constants.SQR_PROGRESS:
            self.last_progress, self._unrewarded = step, 0.0


class _TorchOptimiser:
    """Adam, but for the matrices Muon (Jordan et al., 2024): momentum, made orthogonal."""

    @naming_old_versions("training a network", "torch")
    def __init__(self, trainee: Trainee, rate: float) -> None:
        self._parameters, self._rate = _trained(trainee), rate
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in trainee.matrices()}
        others = [p for p in self._parameters if p not in self._momenta]
        fused = all(p.is_cpu and p.is_contiguous() and p.is_floating_point() for p in others)
        self._adam = torch.optim.Adam(
            others, rate, betas=(0.9, 0.99), eps=1e-12, fused=fused or None
        )

    def step(self, factor: float) -> None:
        self._adam.param_groups[0]["lr"] = rate = self._rate * factor
        self._adam.step()
        with torch.no_grad():
            for matrix, momentum in self._momenta.items():
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 0.05)
                matrix.mul_(1 - rate * constants.SQR_DECAY)
                matrix.sub_(
                    _orthogonal(matrix.grad.lerp(momentum, 0.95)), alpha=constants.MUON_RATE * rate
                )
        for parameter in self._parameters:
            parameter.grad = None


def _orthogonal(matrix: Tensor) -> Tensor:
    """Nearly the orthogonal factor of a matrix, by Muon's Newton-Schulz iteration."""
    wide = matrix.shape[0] < matrix.shape[1]
    x = (matrix.T if wide else matrix) / (matrix.square().sum().sqrt() + 1e-20)
    for _ in range(5):
        gram = x.T @ x
        x = torch.addmm(x, x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
    return x.T if wide else x


def _trained(module: nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _blend(means: Sequence[Tensor], latest: Sequence[Tensor], share: float) -> None:
    with torch.no_grad():
        for mean, value in zip(means, latest, strict=True):
            mean.lerp_(value, share)


def without_autocast(device: str) -> AbstractContextManager[Any]:
    kind = torch.device(device).type
    return torch.autocast(kind, enabled=False) if kind in ("cpu", "cuda") else nullcontext()


_lock = threading.Lock()
_callers_threads: list[int] = []  # an entry for each fit under way, all equal


@contextmanager
def training_mode(device: str) -> Iterator[None]:
    """Gradients on, autocast off, and one thread, since the bits of sums depend on the threads."""
    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0][:120]
        raise ValueError(
            f"device is {device!r}, which torch cannot use ({reason}); use 'cpu'"
        ) from None
    with _lock:
        # A new thread inherits the latest setting, which may be another fit's 1.
        threads = _callers_threads[0] if _callers_threads else torch.get_num_threads()
        _callers_threads.append(threads)
        torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad(), without_autocast(device):
            yield
    finally:
        with _lock:
            torch.set_num_threads(_callers_threads.pop())
