"""Fit a `QuantileModel`."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._fit import _check_options, _inputs
from pyqmap._model import ALPHAS, Forest, Model, Part, Side, Stage, Sum, Target, checked_alphas
from pyqmap._model.limits import MAX_LEVELS
from pyqmap._quantile_model.evaluators import ByKernels, BySorting, Evaluator
from pyqmap._quantile_model.model import QuantileModel
from pyqmap._quantile_model.rows import Simulator, sample_of
from pyqmap._tables import column_names, training_columns
from pyqmap._threads import resolve_threads
from pyqmap._training.blas import one_blas_thread
from pyqmap._training.copies import merged
from pyqmap._training.learner import Floats, Learner, Run, Sample
from pyqmap._training.rows import usable_rows
from pyqmap._training.sqr import SQR
from pyqmap._training.trees import Trees
from pyqmap._usable import warn_of_losses
from pyqmap._weighted import weighted_quantiles

_TREES = Trees()
_SCORED_ROWS = 20_000
# The default network is tabulated at these levels too, which are 0.1 apart in normal scores.
_NETWORK_LEVELS = [NormalDist().cdf(z / 10) for z in range(-40, 41)]


def fit_quantiles(
    table: Any,
    *,
    x: str | Sequence[str],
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
        The inputs.
    y
        The target's name, or a `Target` with bounds for its quantiles.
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
    inputs, target, levels = column_names(x, "x"), _target(y), checked_alphas(alphas)
    names = _inputs(inputs, [target])
    _check_options(learner, seed, None)
    run = Run(
        int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1), resolve_threads(None), _ignore
    )
    rows: Sample | Simulator
    if callable(table):
        rows = Simulator(table, names, weight)
    else:
        given = training_columns(table, names, weight, table_name="table", weight_name="weight")
        [usable] = usable_rows({"table": given}, inputs, stacklevel=2)
        rows = merged(sample_of(usable.columns, names, usable.weights))

    if isinstance(learner, SQR):
        has_room = len(levels) + len(_NETWORK_LEVELS) <= MAX_LEVELS
        knots = np.union1d(levels if has_room else (), _NETWORK_LEVELS)
        fitted, (steps, losses) = learner._single(rows, knots, run)
        reach = 0.0, 1.0
        quantiles: Evaluator = (
            BySorting(fitted, _stage(target, (), Side(())).bounds)
            if callable(fitted)
            else _by_kernels(inputs, target, knots, *fitted)
        )
    elif isinstance(rows, Sample):
        knots, reach = np.array(levels), (levels[0], levels[-1])
        with one_blas_thread():
            parts, side = _fit_sample(learner, rows, knots, run)
        quantiles = _by_kernels(inputs, target, knots, parts, side)
        steps, losses = _before_and_after(rows, knots, parts, quantiles)
    else:
        raise TypeError(
            f"table is a function, but {learner!r} needs all its rows at once; "
            "pass a table such as sampler(100_000, rng), or use learner=SQR()"
        )
    if isinstance(rows, Simulator):
        warn_of_losses([rows.row_filter], stacklevel=2)
    history = {"step": np.array(steps), "loss": np.array(losses)}
    return QuantileModel(inputs, target.name, levels, reach, quantiles, history)


def _target(y: object) -> Target:
    if not isinstance(y, str | Target):
        raise TypeError(f"y is {y!r:.80}; use one column name or one Target")
    given = Target(str(y)) if isinstance(y, str) else y
    if given.atoms not in ("auto", ()) or isinstance(given.step, float):
        raise ValueError(f"y is {given}, but only maps have atoms and steps; give bounds alone")
    bounds = None if given.bounds == "auto" else given.bounds
    return Target(given.name, bounds=bounds, atom=None, step=None)


def _stage(target: Target, parts: Sequence[Part], side: Side) -> Stage:
    return Stage(target, tuple(parts), side, side)


def _by_kernels(
    inputs: tuple[str, ...], target: Target, knots: Floats, parts: Sequence[Part], side: Side
) -> ByKernels:
    return ByKernels(Model(inputs, tuple(knots.tolist()), (_stage(target, parts, side),)))


def _fit_sample(
    learner: Learner, sample: Sample, alphas: Floats, run: Run
) -> tuple[Sequence[Part], Side]:
    if np.ptp(sample.values) == 0:
        return (), Side((Sum(float(sample.values[0])),) * len(alphas))
    fitted = learner._quantiles([sample], alphas, run)
    return fitted.parts, fitted.sides[0]


def _before_and_after(
    sample: Sample, alphas: Floats, parts: Sequence[Part], quantiles: Evaluator
) -> tuple[list[int], list[float]]:
    """The history of trees: the loss without any, and with all of them."""
    rows = slice(_SCORED_ROWS)  # they are in random order
    values, weights = sample.values[rows, None], sample.weights[rows]

    def loss(predicted: Floats) -> float:
        pinball = (values - predicted) * (alphas - (values < predicted))
        return float((pinball.mean(axis=1) * weights).mean() / sample.weights.mean())

    trees = sum(len(part.tree_leaves) for part in parts if isinstance(part, Forest))
    before = loss(weighted_quantiles(sample.values, sample.weights, alphas))
    return (
        ([0, trees], [before, loss(quantiles(sample.features[rows], alphas))])
        if trees
        else ([0], [before])
    )


def _ignore(fraction: float) -> None:
    """Take a learner's reports of progress."""
