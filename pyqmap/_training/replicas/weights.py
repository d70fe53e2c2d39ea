"""The rows of a replica that is fitted anew: Rubin's Bayesian bootstrap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._training.learner import Sources
from pyqmap._training.rows.sample import StageRows, draws


def reweighted(sources: Sources, seeds: Sequence[int]) -> Sources:
    """Each row's weight times an exponential random factor, which its id and the seed decide.

    Unlike repeated rows, these never lie on both sides of a held-out split, and lose no rare value.
    """
    found = [own.then(partial(_reweighted, seed)) for own, seed in zip(sources, seeds, strict=True)]
    if not all(own.pilot.weights.sum() > 0 for own in found):
        raise ValueError(
            "the weights of a replica have a total that is not positive; the negative weights "
            "cancel too much to make replicas, so use more rows"
        )
    return found


def _reweighted(seed: int, rows: StageRows) -> StageRows:
    return replace(rows, weights=rows.weights * -np.log(draws(rows.ids, 1, seed)))
