"""Generated problems that each strain a fit in one way, and whose true map is known.

The target `y` is an increasing function of one standard normal draw, so the true correction of a
simulated event is the data's function at the same draw.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

SIM, DATA = 0, 1
CONTROLS = ["pt", "eta", "phi", "rho"]


def _usual_controls(rng, size, side):
    return {
        "pt": 20 + rng.exponential(30, size),
        "eta": rng.uniform(-2.4, 2.4, size),
        "phi": rng.uniform(-np.pi, np.pi, size),
        "rho": rng.gamma(6, 4, size),
    }


@dataclass(frozen=True)
class Problem:
    value: Callable  # (controls, normal draw, side) -> y
    controls: Callable = _usual_controls  # (rng, size, side) -> controls
    data_share: float = 1.0  # the data's size, over the simulation's

    def sample(self, size, side, seed):
        rng = np.random.default_rng(seed)
        size = round(size * self.data_share) if side == DATA else size
        table = self.controls(rng, size, side) | {"z": rng.standard_normal(size)}
        return table | {"y": self.value(table, table["z"], side)}

    def widths(self, events):
        one = np.ones(len(events["z"]))
        return (self.value(events, one, DATA) - self.value(events, -one, DATA)) / 2

    def error(self, events, corrected):
        """RMS distance from the true map, in units of each event's conditional width."""
        distance = (corrected["y"] - self.value(events, events["z"], DATA)) / self.widths(events)
        return {"y": float(np.sqrt(np.mean(distance**2)))}


def response(t, z, side):
    centre = np.sin(t["eta"]) + 0.5 * np.log(t["pt"]) + 0.01 * t["rho"]
    return centre + side * (0.1 + 0.05 * t["eta"]) + (0.3 + 5 / t["pt"]) * (1 + 0.1 * side) * z


def _interactions(t, z, side):
    wave = np.sin(t["phi"] + t["eta"])
    centre = wave * np.log(t["pt"] / 10) + side * 0.2 * np.tanh(t["eta"]) * np.cos(t["phi"])
    return centre + np.exp(-0.7 + 0.2 * wave + side * 0.004 * (t["rho"] - 24) * t["eta"] / 2) * z


def _dead_module(t, z, side):
    endcap = np.abs(t["eta"]) > 1.48
    dead = (t["eta"] < -1.3) & (t["phi"] > -1.6) & (t["phi"] < -0.9)
    shift = side * (0.3 * endcap - 0.05 - 1.5 * dead)
    return 1e-6 * (5 * endcap + shift + (1 + endcap * (0.8 + 0.4 * side)) * z)


def _narrow(t, z, side):
    scale = 1 + side * (0.004 + 0.002 * t["eta"] ** 2)
    return 1e3 * t["pt"] * (scale + (0.02 + 0.004 * side) * z)


def _far_apart(t, z, side):
    shift = side * (30 + 8 * np.cos(t["eta"]) + 0.1 * t["rho"])
    return 1e7 + 2 * t["eta"] + shift + (1 + 2 * side) * (z + 0.1 * side * np.logaddexp(0, 2 * z))


def _isolation(t, z, side):
    shape = 0.8 + 0.03 * t["rho"] + 0.2 * side
    scale = (0.5 + 0.01 * t["pt"]) * (1 + 0.1 * side * np.abs(t["eta"]))
    return scale * stats.gamma.ppf(stats.norm.cdf(z), shape)


def _score(t, z, side):
    logit = 2.5 - t["eta"] ** 2 / 2 + np.log(t["pt"] / 40) - side * (0.2 + 0.01 * t["rho"])
    return np.tanh((logit + (1.3 + 0.15 * side) * z) / 2)


def _heavy_tails(t, z, side):
    tail = stats.t.ppf(stats.norm.cdf(z), 4)
    return 0.02 * t["rho"] + side * 0.2 * t["eta"] + (1 + 0.1 * t["eta"] ** 2 + 0.08 * side) * tail


def _converted(t, z, side):
    valley = 0.4 * t["eta"] * np.cos(t["phi"]) + 0.2 * side
    return 0.5 * z + np.tanh(3 * (z - valley)) + 0.01 * t["rho"]


def _other_spectra(rng, size, side):
    controls = _usual_controls(rng, size, side)
    pt, rho = 20 + rng.exponential(30 + 30 * side, size), rng.gamma(6 + 3 * side, 4, size)
    return controls | {"pt": pt, "rho": rho, "eta": 4.8 * rng.beta(1 + side, 1.2, size) - 2.4}


def _correlated_controls(rng, size, side):
    controls = _usual_controls(rng, size, side)
    echoes = {f"rho{k}": controls["rho"] + rng.normal(0, 2, size) for k in range(4)}
    return controls | echoes | {f"noise{k}": rng.normal(size=size) for k in range(4)}


def _contrast(t, z, side):
    return response(t, z, side) + (0.3 + 0.03 * side) * (t["rho0"] - t["rho1"])


PROBLEMS = {
    "interactions": Problem(_interactions),
    "dead module": Problem(_dead_module),
    "narrow": Problem(_narrow),
    "far apart": Problem(_far_apart),
    "isolation": Problem(_isolation),
    "score": Problem(_score),
    "heavy tails": Problem(_heavy_tails),
    "moving valley": Problem(_converted),
    "other spectra": Problem(response, _other_spectra),
    "little data": Problem(response, data_share=0.05),
    "12 controls": Problem(_contrast, _correlated_controls),
}
