"""Learn how far the values of a control differ, and shrink each one's measurement accordingly.

A value's term is `a` in the simulation, and `a + d` in the data. Each of `a` and `d` is normal,
with a variance that is drawn from a short ladder which starts at 0. The chances of the rungs are
fitted to all values by expectation maximisation, as by Stephens (2017). So thousands of sound
modules can sit on the lowest rung, while three dead ones sit on the highest.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats

_PEAK_REACH = 4  # neighbours on each side, so that so many dead modules in a row still stand out
_CLIPPED_MEAN, _CLIPPED_VARIANCE = 0.92, 2.3  # of each term of the sum in `_is_rough`, for noise


class Shrunk(NamedTuple):
    means: Floats  # [side, slot]
    covariances: Floats  # [side, side, slot]


def shrunk_values(measured: Floats, information: Floats) -> Shrunk | None:
    """The posterior, from `[side, slot]` measurements; `None` if the values do not differ."""
    sides = len(measured)
    (z_sim, z_data), (of_sim, of_data) = (
        np.pad(own, [(0, 2 - sides), (0, 0)])[:, :, None, None] for own in (measured, information)
    )
    of_both, on_d = of_sim + of_data, of_data * z_data
    on_a = of_sim * z_sim + on_d
    # The axes are [slot, rung of a, rung of d].
    var_a = _ladder(z_sim, of_sim)[:, None]
    var_d = _ladder(z_data - z_sim * (of_sim > 0), of_data)[None, :]
    determinant = 1 + var_a * of_both + var_d * of_data + var_a * var_d * (of_sim * of_data)
    cov_aa = var_a * (1 + var_d * of_data) / determinant
    cov_dd = var_d * (1 + var_a * of_both) / determinant
    cov_ad = -(var_a * var_d) * of_data / determinant
    logs = cov_aa * on_a**2 + cov_ad * (2 * on_a * on_d) + cov_dd * on_d**2 - np.log(determinant)
    likelihoods = np.exp(np.maximum((logs - logs.max(axis=(1, 2), keepdims=True)) / 2, -600))

    chances = _best_chances(likelihoods, var_a[:, 0], var_d[0])
    if not chances[1:].any() and not chances[:, 1:].any():
        return None
    posterior = likelihoods * chances
    posterior /= posterior.sum(axis=(1, 2), keepdims=True)
    aa, ad, dd = (np.einsum("kij,kij->k", posterior, own) for own in (cov_aa, cov_ad, cov_dd))
    covariances = np.array([[aa, aa + ad], [aa + ad, np.maximum(aa + 2 * ad + dd, 0)]])
    covariances = covariances[:sides, :sides]
    return Shrunk(np.einsum("stk,tk->sk", covariances, information * measured), covariances)


def differs_from_neighbours(measured: Floats, information: Floats) -> bool:
    """Whether `[side, slot]` measurements scatter in a way that no curve or edge could follow."""
    samples = list(zip(measured, information, strict=True))
    if len(samples) == 2:
        total = information.sum(axis=0)
        samples.append(((measured * information).sum(axis=0) / np.maximum(total, 1e-300), total))
    for means, precisions in samples:
        is_seen = precisions > 0
        if is_seen.sum() > 2 * _PEAK_REACH:
            seen = means[is_seen], 1 / precisions[is_seen]
            if _is_rough(*seen) or _has_peak(*seen):
                return True
    return False


def _is_rough(means: Floats, variances: Floats) -> bool:
    """Whether the second differences exceed their noise. Each counts up to two standard errors."""
    noise = variances[:-2] + 4 * variances[1:-1] + variances[2:]
    excess = np.minimum(np.diff(means, 2) ** 2 / noise, 4) - _CLIPPED_MEAN
    return bool(excess.sum() > constants.ROUGH_SIGMAS * np.sqrt(_CLIPPED_VARIANCE * len(excess)))


def _has_peak(means: Floats, variances: Floats) -> bool:
    """Whether some value lies far from the median of those around it, which a step does not."""
    around, noise = (
        np.median(sliding_window_view(np.pad(own, _PEAK_REACH, "reflect"), 2 * _PEAK_REACH + 1), 1)
        for own in (means, variances)
    )
    chi2 = (means - around) ** 2 / (variances + noise / _PEAK_REACH)
    return bool(chi2.max() > constants.PEAK_CHI2)


def _ladder(measured: Floats, information: Floats) -> Floats:
    """0, and variances from well below the noise of the better measured values to the largest."""
    is_seen = information > 0
    if not is_seen.any():
        return np.zeros(1)
    least = constants.LOWEST_RUNG / np.quantile(information[is_seen], 0.9)
    most = max(np.max(measured[is_seen] ** 2 - 1 / information[is_seen]), 4 * least)
    count = min(round(np.log(most / least) / np.log(4)) + 1, constants.RUNGS)
    return np.append(0, np.geomspace(least, most, count))


def _best_chances(likelihoods: Floats, var_a: Floats, var_d: Floats) -> Floats:
    """`[rung of a, rung of d]`, on those rungs that are worth their price."""
    best, chances = -np.inf, np.zeros(likelihoods.shape[1:])
    for (of_a, price_a), (of_d, price_d) in product(_choices(var_a), _choices(var_d)):
        fitted, log_likelihood = _fitted_chances(likelihoods.take(of_a, 1).take(of_d, 2))
        if log_likelihood - price_a - price_d > best:
            best, chances = log_likelihood - price_a - price_d, np.zeros_like(chances)
            chances[np.ix_(of_a, of_d)] = fitted
    return chances


def _choices(ladder: Floats) -> list[tuple[list[int], float]]:
    """Sets of rungs and their prices: no value differs, a few lie far off, or any may differ."""
    choices = [([0], 0.0)]
    if len(ladder) > 1:
        if far := np.flatnonzero(ladder > constants.FAR_RUNG * ladder[1]).tolist():
            choices.append(([0, *far], constants.VALUE_EVIDENCE[0]))
        choices.append((list(range(len(ladder))), constants.VALUE_EVIDENCE[1]))
    return choices


def _fitted_chances(likelihoods: Floats) -> tuple[Floats, float]:
    """The chances of the pairs of rungs, if `a` and `d` are independent, and the log likelihood."""
    slots, *shape = likelihoods.shape
    flat = likelihoods.reshape(slots, -1)
    chances = np.full(shape, 1 / flat.shape[1])
    for _ in range(constants.RUNG_STEPS):
        counts = chances * (1 / (flat @ chances.ravel()) @ flat).reshape(shape)
        of_a, of_d = (counts.sum(axis=axis) + constants.RUNG_COUNT for axis in (1, 0))
        chances = np.outer(of_a / of_a.sum(), of_d / of_d.sum())
    return chances, float(np.log(flat @ chances.ravel()).sum())
