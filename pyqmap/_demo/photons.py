"""Generated photons, whose simulation is wrong in ways that depend on the controls."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

CONTROLS = ("pt", "eta", "phi", "rho")
TARGETS = ("width", "isolation")


class _Detector(NamedTuple):
    pileup: float  # the mean of rho
    endcap: float  # how much wider showers are at large |eta|
    ripple: float  # their modulation in phi
    spread: float  # the standard deviation of log(width)
    noise: float  # the energy around a photon for each unit of rho


_DETECTORS = {
    "sim": _Detector(pileup=20.0, endcap=0.20, ripple=0.00, spread=0.20, noise=0.040),
    "data": _Detector(pileup=22.0, endcap=0.36, ripple=0.04, spread=0.25, noise=0.055),
}


def photons(side: Literal["sim", "data"], n: int, seed: int = 0) -> dict[str, NDArray[Any]]:
    """`n` events: an integer ``event``, then `CONTROLS` and `TARGETS` as float32.

    ``width`` is log-normal. ``isolation`` grows with it, and is exactly 0 for a share of events.
    """
    detector = _DETECTORS[side]
    rng = np.random.default_rng([seed, side == "data"])
    pt = 25 + rng.gamma(2, 12, n)
    eta = rng.uniform(-2.5, 2.5, n)
    phi = rng.uniform(-np.pi, np.pi, n)
    rho = rng.gamma(9, detector.pileup / 9, n)

    shower = rng.standard_normal(n)
    centre = detector.endcap * (eta / 2) ** 2 + detector.ripple * np.sin(phi) + 0.2 * rho / pt
    width = np.exp(centre + detector.spread * (0.7 + 15 / pt) * shower)

    energy = detector.noise * rho * np.exp(0.3 * shower) * rng.gamma(2, 1, n)
    isolation = np.maximum(energy - 0.7, 0)

    values = zip(CONTROLS + TARGETS, (pt, eta, phi, rho, width, isolation), strict=True)
    return {"event": np.arange(n)} | {name: column.astype(np.float32) for name, column in values}
