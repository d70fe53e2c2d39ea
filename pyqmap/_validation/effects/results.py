"""From the sums over a whole sample to the numbers of the impact report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._validation.effects.scales import InputBins, TargetScale
from pyqmap._validation.effects.sums import ImpactSums, Moments, means_of
from pyqmap._validation.effects.survey import EVENTS, ImpactSurvey
from pyqmap._weighted import Numbers

_ROUNDING = 1e-12  # A total weight below this share of the weights' sizes is taken for 0.


@dataclass(frozen=True)
class Change:
    """An efficiency or a mean, before the correction and after it."""

    before: float
    after: float
    statistical: float | None  # the standard deviation of `after` over the replicas
    variations: Mapping[str, float]  # `after`, with each variation in the map's place
    sample_error: float  # of `after`, from the size of the sample itself
    counted: tuple[float, float]  # the share of the weight that `before` and `after` are taken from
    is_by_event: bool  # and not by object


@dataclass(frozen=True)
class ShiftProfile:
    """A target's mean shift in each bin of one input."""

    bins: InputBins
    moments: Moments
    statistical: Numbers | None
    variations: Mapping[str, Numbers]
    dependence: float


@dataclass(frozen=True)
class TargetShifts:
    scale: TargetScale
    mean: float
    profiles: Mapping[str, ShiftProfile]  # by input
    conditions: tuple[str, ...]  # the inputs that its correction reads, which include itself


class Effects:
    """What a map does to a sample."""

    def __init__(self, survey: ImpactSurvey, sums: ImpactSums) -> None:
        if not sums.weight > _ROUNDING * sums.weight_size:
            raise ValueError(
                f"the weights of {EVENTS} add up to 0 or less; the total must be positive"
            )
        qmap = self.qmap = survey.qmap
        self.sums = sums
        self.uncovered_share = sums.uncovered_weight / sums.weight + 0.0
        self.cuts: dict[str, Change] = {}
        self.columns: dict[str, Change] = {}  # the targets, and then the derived quantities
        self.targets: dict[str, TargetShifts] = {}
        for scale in survey.targets:
            name = scale.name
            self.columns[name] = self._change(sums.columns[name], is_by_event=False)
            profiles = {own.name: self._profile(name, own) for own in survey.bins}
            [mean] = sums.shifts[name, name].whole.means
            conditions = qmap.inputs[: qmap.inputs.index(name) + 1]
            self.targets[name] = TargetShifts(scale, float(mean), profiles, conditions)
        for changes, functions, found in (
            (self.cuts, survey.cuts, sums.cuts),
            (self.columns, survey.derived, sums.columns),
        ):
            for name, (label, _) in functions.items():
                if not (found[name].weights[:2] > 0).any():
                    raise ValueError(
                        f"{label} has no finite values with a positive total weight in {EVENTS}; "
                        "check the function"
                    )
                changes[name] = self._change(found[name], bool(sums.by_event[label]))

    def metrics(self) -> dict[str, Any]:
        columns = {name: _as_metrics(own, "mean_") for name, own in self.columns.items()}
        for name, target in self.targets.items():
            columns[name]["dependence"] = {n: own.dependence for n, own in target.profiles.items()}
        return {
            "cuts": {name: _as_metrics(own, "") for name, own in self.cuts.items()},
            "columns": columns,
            "uncovered_share": self.uncovered_share,
        }

    def _change(self, moments: Moments, is_by_event: bool) -> Change:
        before, after, *others = moments.means.tolist()
        spread, variations = _of_members(self.qmap, np.array(others))
        counted = moments.weights / self.sums.weight
        return Change(
            before=before,
            after=after,
            statistical=None if spread is None else float(spread),
            variations={name: float(mean) for name, mean in variations.items()},
            sample_error=float(moments.errors[1]),
            counted=(float(counted[0]), float(counted[1])),
            is_by_event=is_by_event,
        )

    def _profile(self, target: str, bins: InputBins) -> ShiftProfile:
        pair = target, bins.name
        moments, others = self.sums.shifts[pair], self.sums.other_shifts[pair]
        spread, variations = _of_members(self.qmap, means_of(others[:, 1], others[:, 0]))
        return ShiftProfile(bins, moments, spread, variations, moments.spread_of_means())


def _of_members(qmap: QuantileMap, results: Numbers) -> tuple[Any, dict[str, Any]]:
    """From a result for each replica and then each variation: the spread, and those by name."""
    count = len(qmap.replicas)
    spread = results[:count].std(axis=0, ddof=1) if count > 1 else None
    return spread, dict(zip(qmap.variations, results[count:], strict=True))


def _as_metrics(change: Change, prefix: str) -> dict[str, Any]:
    return {
        f"{prefix}before": _plain(change.before),
        f"{prefix}after": _plain(change.after),
        "statistical": _plain(change.statistical),
        "variations": {name: _plain(value) for name, value in change.variations.items()},
    }


def _plain(value: float | None) -> float | None:
    """JSON has no NaN, which is the mean of nothing."""
    return value if value is not None and math.isfinite(value) else None
