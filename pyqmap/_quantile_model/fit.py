"""Fit a `QuantileModel`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._fit import _check_options, _controls, _inputs
from pyqmap._floats import with_default_floats
from pyqmap._model import ALPHAS, Control, Forest, Model, Stage, Target, checked_alphas
from pyqmap._model.limits import MAX_LEVELS
from pyqmap._quantile_model.evaluators import BySorting, ByStage, Evaluator
from pyqmap._quantile_model.model import QuantileModel
from pyqmap._quantile_model.rows import Simulator, clipped, training_table
from pyqmap._threads import resolve_threads
from pyqmap._training import constants
from pyqmap._training.learner import History, Learner
from pyqmap._training.ranges.controls import resolve_controls
from pyqmap._training.ranges.resolve import resolve
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import using_threads
from pyqmap._training.sqr import SQR
from pyqmap._training.stage import fit_stage, samples_of
from pyqmap._training.trees import Trees
from pyqmap._usable import warn_of_losses
from pyqmap._weighted import pinball_losses, weighted_quantiles

_TREES = Trees()
# The default network is tabulated at these levels too, which are 0.1 apart in normal scores.
_NETWORK_LEVELS = [NormalDist().cdf(z / 10) for z in range(-40, 41)]


@with_default_floats
def fit_quantiles(
    table: Any,
    *,
    x: str | Control | Sequence[str | Control],
    y: str | Target,
    learner: Learner = _TREES,
    alphas: ArrayLike = ALPHAS,
    weight: str | ArrayLike | None = None,
    seed: int = 0,
) -> QuantileModel:
    """Learn the quantiles of `y`, given `x`, from one sample.

    Parameters
    ----------
    table
        Anything that gives a column for ``table[name]``. Rows with a non-finite value are dropped,
        with a warning. With `SQR` it may be ``sampler(n, rng)``, which simulates a table of `n`
        rows from a NumPy Generator, and is called at every step.
    x
        The inputs. A column of text is a category.
    y
        The target's name, or a `Target` with bounds for its quantiles, or with atoms. As in `fit`,
        atoms are found by default.
    learner
        `Trees` or `SQR`.
    alphas
        The levels that `QuantileModel.predict` gives by default, and that trees are fitted at.
    weight
        A column name or an array. Negative weights count with their sign.
    seed
        The same seed fits the same model.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pt = rng.uniform(20, 80, 20_000)
    >>> model = fit_quantiles({"pt": pt, "energy": rng.normal(pt, 6)}, x="pt", y="energy")
    >>> low, high = model.interval({"pt": [50.0]}, 0.9)
    >>> low.round(-1), high.round(-1)
    (array([40.]), array([60.]))
    """
    controls, levels = _controls(x), checked_alphas(alphas)
    module = learner._network if isinstance(learner, SQR) else None
    target = _target(y, has_atoms=module is None)
    names = _inputs(controls, [target])
    _check_options(learner, seed, None)
    if callable(table) and not isinstance(learner, SQR):
        raise TypeError(
            f"table is a function, but {learner!r} needs all its rows at once; "
            "pass a table such as sampler(100_000, rng), or use learner=SQR()"
        )
    run = Run(int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1))
    given = Simulator(table, names, weight) if callable(table) else table
    with using_threads(resolve_threads(None)):
        controls, rows = training_table(given, controls, target.name, weight, learner._streams, run)
    controls, [rows] = resolve_controls(controls, [clipped(rows, target)])
    resolved = resolve(target, [rows])
    samples = samples_of(rows.source, controls, [resolved])

    knots, reach = np.array(levels), (levels[0], levels[-1])
    if isinstance(learner, SQR):
        has_room = len(levels) + len(_NETWORK_LEVELS) <= MAX_LEVELS
        knots, reach = np.union1d(levels if has_room else (), _NETWORK_LEVELS), (0.0, 1.0)
    quantiles: Evaluator
    if isinstance(learner, SQR) and module is not None:
        from pyqmap._training.sqr.users_network import train_users_network

        network, history = train_users_network(module, [samples], learner._settings, run)
        quantiles = BySorting(network.quantiles, resolved.bounds)
    else:
        with using_threads(resolve_threads(None)):
            stage, notices, own_history, _ = fit_stage(
                [rows], controls, [resolved], learner, knots, run
            )
        for notice in notices:
            warnings.warn(notice, stacklevel=3)
        quantiles = ByStage(Model(controls, tuple(knots.tolist()), (stage,)))
        history = own_history or _before_and_after(samples.pilot, knots, stage, quantiles)
    if isinstance(given, Simulator):
        warn_of_losses([given.row_filter], stacklevel=3)
        given.warn_of_late_labels()
    arrays = {name: np.array(own) for name, own in history._asdict().items()}
    return QuantileModel(controls, target.name, levels, reach, quantiles, arrays)


def _target(y: object, has_atoms: bool) -> Target:
    if not isinstance(y, str | Target):
        raise TypeError(f"y is {y!r:.80}; use one column name or one Target")
    given = Target(str(y)) if isinstance(y, str) else y
    if isinstance(given.step, float):
        raise ValueError(f"y is {given}, but only maps have steps; leave it out")
    if isinstance(given.period, float) or given.relative_to not in ("auto", None):
        raise ValueError(
            f"y is {given}, but only maps have periodic and relative targets; leave that out, and "
            "fit the difference from a direction or an input of your choice"
        )
    if not has_atoms and given.atoms not in ("auto", ()):
        raise ValueError(f"y is {given}, but a network of your own has no atoms; leave them out")
    bounds = None if given.bounds == "auto" else given.bounds
    return Target(given.name, bounds=bounds, atoms=given.atoms if has_atoms else None, step=None)


def _before_and_after(sample: StageRows, alphas: Floats, stage: Stage, final: Evaluator) -> History:
    """The history of trees: the loss without any inputs, and that of the finished fit."""
    rows = sample.select(slice(constants.JUDGED_ROWS))  # they are in random order

    def loss(predicted: Floats) -> float:
        losses = pinball_losses(rows.values, predicted, alphas)
        return float(np.mean(losses * rows.weights) / sample.weights.mean())

    before = loss(weighted_quantiles(sample.values, sample.weights, alphas))
    if not stage.parts:
        return History([0], [before])
    trees = sum(len(part.tree_leaves) if isinstance(part, Forest) else 1 for part in stage.parts)
    return History([0, trees], [before, loss(final(rows.features, alphas))])
