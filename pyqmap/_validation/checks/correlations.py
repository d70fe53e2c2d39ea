"""The differences from the data in the rank correlations between inputs. These have no verdict."""

import math
from typing import Any

from pyqmap._validation.checks.base import Check
from pyqmap._validation.checks.measures.statistics import rank_correlations
from pyqmap._validation.samples.comparison import Comparison


class CorrelationsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        self.inputs = comparison.qmap.inputs
        n_controls = len(comparison.qmap._model.controls)
        (before, _), (after, of_sim), (data, of_data) = (
            rank_correlations([sample.columns[name] for name in self.inputs], sample.weights)
            for sample in comparison.few
        )
        # (targets, inputs): simulation minus data
        self.before, self.after = (before - data)[n_controls:], (after - data)[n_controls:]
        self.noise = math.sqrt((of_sim + of_data)[n_controls:].max())  # of the noisiest difference

    def metrics(self) -> dict[str, Any]:
        return {
            "largest_difference_before": float(abs(self.before).max()),
            "largest_difference_after": float(abs(self.after).max()),
        }
