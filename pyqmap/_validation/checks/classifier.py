"""How well boosted trees can tell simulation from data by all the inputs at once."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyqmap._validation.checks.base import (
    Check,
    SummaryRow,
    Verdict,
    discrepancy_metrics,
    verdict_metrics,
)
from pyqmap._validation.checks.measures.limits import AUC_TOLERANCE, WIDEST_AUC, Discrepancy
from pyqmap._validation.checks.measures.statistics import auc, auc_error
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.log_odds import TRAINING_ROWS, log_density_ratio
from pyqmap._validation.samples.reweight import raked
from pyqmap._validation.samples.subsets import folds
from pyqmap._validation.samples.table import BeforeAfterData, WeightedTable, with_weights
from pyqmap._weighted import Weighted, effective_rows

_MIN_EVENTS = 4  # effective, in each half of each sample
_TOO_FEW_EVENTS = 0.5, 0.5, 0.5  # the AUCs of chance, with an error that leaves them undecided
_NOISE_SIGMAS = 1.645  # one-sided, for one time in twenty
_LIMIT_SIGMAS = 2.58  # one-sided, for FALSE_ALARMS


class ClassifierCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        qmap = comparison.qmap
        before, after, error = _aucs_and_error(
            comparison.few, qmap._model.control_names, qmap.inputs, bool(comparison.selection)
        )
        noise = 0.5 + _NOISE_SIGMAS * error
        limit = 0.5 + AUC_TOLERANCE + _LIMIT_SIGMAS * error
        self.auc = Discrepancy(before, after, min(noise, 1.0), min(limit, 1.0), WIDEST_AUC)

    def verdicts(self) -> list[Verdict]:
        row = SummaryRow.of_discrepancy("Classifier AUC", "", self.auc)
        return [Verdict("all inputs", "the classifier", [row], row.has_power)]

    def metrics(self) -> dict[str, Any]:
        return discrepancy_metrics("auc", self.auc) | verdict_metrics(self.auc)


def _aucs_and_error(
    samples: BeforeAfterData[WeightedTable],
    controls: Sequence[str],
    inputs: Sequence[str],
    is_selected: bool,
) -> tuple[float, float, float]:
    """The AUC before and after the correction, and its error if the samples do not differ.

    Classifiers learn on one half of the rows and are scored on the other. Small samples take a
    second turn with the halves swapped, and the results are averaged. The two turns are
    correlated, so the error stays that of one.
    """
    first, second = _half(samples, 0), _half(samples, 1)
    if min(effective_rows(sample.weights) for sample in (*first, *second)) < _MIN_EVENTS:
        return _TOO_FEW_EVENTS
    turns = [(first, second)]
    if min(map(len, first)) < TRAINING_ROWS / 2:
        turns.append((second, first))
    found = []
    for learning, scored in turns:
        scored = _rebalanced(scored, learning, controls, is_selected)
        sizes = [effective_rows(sample.weights) for sample in (scored.after, scored.data)]
        if min(sizes) < _MIN_EVENTS:
            return _TOO_FEW_EVENTS
        before = _scores((learning.before, learning.data), (scored.before, scored.data), inputs)
        after = _scores((learning.after, learning.data), (scored.after, scored.data), inputs)
        # Trees that learn nothing give one score and no noise, which must not look precise.
        without_ties = math.sqrt(sum(1 / size for size in sizes) / 12)
        found.append([auc(*before), auc(*after), max(auc_error(*after), without_ties)])
    before, after, error = np.mean(found, axis=0).clip(0, 1).tolist()
    return before, after, error


def _half(samples: BeforeAfterData[WeightedTable], which: int) -> BeforeAfterData[WeightedTable]:
    return samples.map(lambda sample: sample.select(folds(len(sample), 2) == which))


def _rebalanced(
    scored: BeforeAfterData[WeightedTable],
    learning: BeforeAfterData[WeightedTable],
    controls: Sequence[str],
    is_selected: bool,
) -> BeforeAfterData[WeightedTable]:
    """The scored half, reweighted again so that its controls do not tell the samples apart.

    They could for two reasons, and neither is the map's fault. The reweighting missed something,
    which trees learn from the other half. And the halves were reweighted together, so a chance
    excess in one is a deficit in the other. A selection keeps other rows before the correction,
    and those are left as they are.
    """
    if not controls:
        return scored
    missed = log_density_ratio(learning.after, learning.data, controls)
    sim, data = scored.after, scored.data
    variables = [[sim.columns[name], data.columns[name]] for name in controls]
    variables.append([missed(sim), missed(data)])
    sim, data = raked(sim, data, variables)
    if is_selected:
        return BeforeAfterData(scored.before, sim, data)
    return with_weights(scored, sim.weights, data.weights)


def _scores(
    learning: Sequence[WeightedTable], scored: Sequence[WeightedTable], names: Sequence[str]
) -> list[Weighted]:
    """How trees that learnt from `learning` score `scored`. Each is a simulation and data."""
    score = log_density_ratio(learning[0], learning[1], names)
    return [Weighted(score(sample), sample.weights) for sample in scored]
