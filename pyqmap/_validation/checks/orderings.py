"""Relations `a >= b` that hold in every row of the data, and that the correction breaks."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from pyqmap._validation.checks.base import Check
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.table import WeightedTable

_FIRST_ROWS = 100  # are tested first, since they rule out nearly every pair


class BrokenOrdering(NamedTuple):
    greater: str
    lesser: str
    before: float  # the shares of the simulation that break it
    after: float


class OrderingsCheck(Check):
    def __init__(self, comparison: Comparison) -> None:
        samples = comparison.unrounded
        targets = {target.name for target in comparison.qmap.targets}
        self.broken: list[BrokenOrdering] = []  # the worst first
        numeric = [own for own in comparison.qmap.inputs if own not in comparison.qmap._codebooks]
        for greater, lesser in permutations(numeric, 2):
            has_target = greater in targets or lesser in targets
            if has_target and _always_holds(samples.data, greater, lesser):
                before = _share_breaking(samples.before, greater, lesser)
                after = _share_breaking(samples.after, greater, lesser)
                if after > 0:
                    self.broken.append(BrokenOrdering(greater, lesser, before, after))
        self.broken.sort(key=lambda ordering: -ordering.after)

    def metrics(self) -> list[dict[str, Any]]:
        return [ordering._asdict() for ordering in self.broken]


def _always_holds(sample: WeightedTable, greater: str, lesser: str) -> bool:
    high, low = sample.columns[greater], sample.columns[lesser]
    return bool((high[:_FIRST_ROWS] >= low[:_FIRST_ROWS]).all() and (high >= low).all())


def _share_breaking(sample: WeightedTable, greater: str, lesser: str) -> float:
    breaks = sample.columns[greater] < sample.columns[lesser]
    return float(np.average(breaks, weights=np.abs(sample.weights)))
