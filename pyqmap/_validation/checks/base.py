"""What a check is, and the forms in which it gives its results."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from pyqmap._validation.checks.measures.efficiency import Efficiency
from pyqmap._validation.checks.measures.limits import Discrepancy, VerdictWord
from pyqmap._validation.samples.comparison import Comparison, ReplicaSample


class SummaryRow(NamedTuple):
    """One test and its numbers as text: a row of the printed summary and of the page's tables."""

    test: str  # such as "Worst slice"
    where: str  # such as "pt < 30", or empty
    before: str
    after: str
    noise: str
    limit: str
    verdict: VerdictWord
    has_power: bool

    @classmethod
    def of_discrepancy(cls, test: str, where: str, found: Discrepancy) -> Self:
        before, after, noise, limit = (_as_text(value, ".4f") for value in found.numbers.values())
        return cls(test, where, before, after, noise, limit, found.verdict, found.has_power)

    @classmethod
    def of_efficiency(cls, test: str, where: str, found: Efficiency) -> Self:
        numbers = found.ratios.before, found.ratios.after, found.noise, *found.limits
        before, after, noise, low, high = (_as_text(value, ".2f") for value in numbers)
        if low == "-":
            limit = "-"
        elif found.limits[0] < 0:  # which only a share of negative weights could reach
            limit = f"up to {high}"
        else:
            limit = f"{low} to {high}"
        return cls(test, where, before, after, noise, limit, found.verdict, found.has_power)

    @property
    def title(self) -> str:
        return f"{self.test}: {self.where}" if self.where else self.test


class Verdict(NamedTuple):
    """The verdict on one subject, such as a column or a cut."""

    subject: str  # as it heads its rows, such as "tight"
    in_a_sentence: str  # as a note names it, such as "the cut tight"
    rows: Sequence[SummaryRow]
    has_power: bool  # whether the uncorrected simulation would fail

    @property
    def verdict(self) -> VerdictWord:
        return combined(row.verdict for row in self.rows)


class Check(ABC):
    """One thing that the closure report measures. It keeps its results, and no events."""

    @abstractmethod
    def __init__(self, comparison: Comparison) -> None:
        """Compute the results."""

    @abstractmethod
    def metrics(self) -> Any:
        """The check's entry in `report.metrics`. It must be ready for `json.dumps`, without NaN."""

    def verdicts(self) -> list[Verdict]:
        """Each is printed, is on the page and counts in the report's verdict. There may be none."""
        return []

    def add_replica(self, replica: ReplicaSample) -> None:  # noqa: B027
        """Called once for each replica, for a check that allows for the map's own uncertainty."""


def combined(verdicts: Iterable[VerdictWord]) -> VerdictWord:
    """Several tests fail if any one does. Otherwise they pass, if any one is decided."""
    words = set(verdicts)
    if "fail" in words:
        return "fail"
    return "pass" if "pass" in words else "undecided"


def verdict_metrics(judged: Verdict | Discrepancy | Efficiency) -> dict[str, Any]:
    return {"verdict": judged.verdict, "has_power": bool(judged.has_power)}


def discrepancy_metrics(prefix: str, found: Discrepancy) -> dict[str, Any]:
    """For the prefix "ks": `ks_before`, `ks_after`, `ks_noise` and `ks_limit`."""
    return {f"{prefix}_{field}": json_number(value) for field, value in found.numbers.items()}


def efficiency_metrics(found: Efficiency) -> dict[str, Any]:
    return found.shares._asdict() | {
        "ratio": json_number(found.ratios.after),
        "noise": json_number(found.noise),
        "limits": [json_number(limit) for limit in found.limits],
        "spread": found.spread if found.replicas else None,
        **verdict_metrics(found),
    }


def json_number(value: float) -> float | None:
    """None for a value that is not finite, which JSON cannot hold."""
    return float(value) if math.isfinite(value) else None


def _as_text(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "-"
