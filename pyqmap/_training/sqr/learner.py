"""The learner that trains a network. Only making one imports torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from pyqmap._extras import require_extra
from pyqmap._model.limits import MAX_LAYERS, MAX_WIDTH
from pyqmap._training.learner import Learner, QuantileFit, ShareFit, Sources
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run

if TYPE_CHECKING:
    import torch


class SQR(Learner):
    """Quantiles from one neural network, by simultaneous quantile regression.

    The level is an input of the network, drawn afresh for each row at each step, under the
    pinball loss (Tagasovska and Lopez-Paz, 2019). Unlike theirs, the default network takes the
    level only in its last layer, and sees levels in the tails more often than uniform draws would
    give. Simulation and data share all of it but a few penalised weights.

    Training needs the ``torch`` extra, and runs on one thread for each target, so that the result
    does not depend on `threads`. A fitted map needs no torch.

    Parameters
    ----------
    hidden
        The width of each hidden layer.
    steps
        A ceiling. Training stops sooner once the loss on held-out rows no longer improves.
    batch_size
        The rows of one step.
    learning_rate
        The rate at its peak, early in training.
    device
        Where torch trains, such as ``"cuda"``.
    network
        For `fit_quantiles` only, your own module in place of the default network. Its
        ``forward(x, tau)`` takes unscaled float32 inputs, ``(n, m)``, and levels, ``(n,)``, and
        returns quantiles, ``(n,)``. A copy is trained, with `tau` drawn from U(0, 1).

    Examples
    --------
    >>> SQR(hidden=(64, 64), steps=1000)
    SQR(hidden=(64, 64), steps=1000, batch_size=512, learning_rate=0.01, device='cpu')
    """

    def __init__(
        self,
        *,
        hidden: int | Sequence[int] = (32, 32, 32),
        steps: int = 12_000,
        batch_size: int = 512,
        learning_rate: float = 0.01,
        device: str | torch.device = "cpu",
        network: torch.nn.Module | None = None,
    ) -> None:
        require_extra("torch", "SQR")
        from pyqmap._training.sqr.descent import Settings

        self._hidden = _widths(hidden)
        self._settings = Settings(
            _count("steps", steps),
            _count("batch_size", batch_size),
            _rate(learning_rate),
            _device(device),
        )
        self._network = _module(network)

    def __repr__(self) -> str:
        arguments = [f"{name}={value!r}" for name, value in self._parameters().items()]
        if self._network is not None:
            arguments[0] = f"network={type(self._network).__name__}(...)"
        return f"SQR({', '.join(arguments)})"

    def _quantiles(self, sources: Sources, alphas: Floats, run: Run) -> QuantileFit:
        from pyqmap._training.sqr.fits import fit_quantiles

        return fit_quantiles(sources, alphas, self._hidden, self._settings, run)

    def _shares(self, sources: Sources, run: Run) -> ShareFit:
        from pyqmap._training.sqr.fits import fit_shares

        return fit_shares(sources, self._settings, run)

    def _provenance(self) -> dict[str, Any]:
        """It also refuses a user's own network, since `fit` calls it before it trains anything."""
        import torch

        if self._network is not None:
            raise ValueError(
                f"network is a {type(self._network).__name__}, but a map must load without torch; "
                "use SQR() without network, or pass this learner to fit_quantiles"
            )
        return {"name": "SQR", "parameters": self._parameters(), "torch": str(torch.__version__)}

    def _parameters(self) -> dict[str, Any]:
        return {"hidden": self._hidden} | self._settings._asdict()


def _count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}; use a whole number")
    if int(value) < 1:
        raise ValueError(f"{name} is {value}; use a whole number of at least 1")
    return int(value)


def _widths(hidden: Any) -> tuple[int, ...]:
    given = [hidden] if isinstance(hidden, str) or not hasattr(hidden, "__iter__") else hidden
    widths = tuple(_count("a width in hidden", width) for width in given)
    if not 1 <= len(widths) <= MAX_LAYERS or max(widths) > MAX_WIDTH:
        raise ValueError(
            f"hidden is {hidden!r:.80}; use 1 to {MAX_LAYERS} widths of at most {MAX_WIDTH}"
        )
    return widths


def _rate(value: object) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"learning_rate is {value!r}; use a number such as 0.01")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"learning_rate is {value}; use a positive number such as 0.01")
    return float(value)


def _device(device: Any) -> str:
    import torch

    try:
        return str(torch.device(device))
    except (RuntimeError, TypeError):
        raise ValueError(f"device is {device!r}; use a name such as 'cpu' or 'cuda'") from None


def _module(network: Any) -> torch.nn.Module | None:
    import torch

    if network is None or isinstance(network, torch.nn.Module):
        return network
    raise TypeError(f"network is {network!r:.80}; use an instance of torch.nn.Module, or None")
