"""The findings in words and numbers, which need no plotting library."""

import math
from typing import Any, NamedTuple

from pyqmap._validation.efficiencies import Efficiency
from pyqmap._validation.findings import Findings, Quantity, TargetFindings
from pyqmap._validation.notes import notes
from pyqmap._validation.tails import TailCut, Tails
from pyqmap._validation.text import printable
from pyqmap._validation.verdicts import Check

CLASSIFIER = "Classifier AUC"


class Line(NamedTuple):
    """One check, as text."""

    test: str
    where: str
    before: str
    after: str
    noise: str
    limit: str
    passed: bool
    has_power: bool

    @property
    def title(self) -> str:
        return f"{self.test}: {self.where}" if self.where else self.test


def verdict(passed: bool) -> str:
    return "pass" if passed else "fail"


def lines_of(quantity: Quantity) -> list[Line]:
    """The checks behind a verdict, with only the worst of each kind."""
    found = [check_line("KS distance", "", quantity.check)]
    if isinstance(quantity, TargetFindings):
        found.append(check_line("Worst slice", *quantity.worst_slice))
    if tails := quantity.all_tails:
        cut, efficiency, fixed = max(tails, key=lambda tail: tail[1].strain())
        found.append(ratio_line("Worst tail", tail_words(cut, fixed), efficiency))
    return found


def all_lines(findings: Findings) -> list[tuple[str, Line]]:
    return [
        *((q.name, line) for q in findings.quantities for line in lines_of(q)),
        *((name, cut_line(cut)) for name, cut in findings.cuts.items()),
        ("all inputs", check_line(CLASSIFIER, "", findings.classifier)),
    ]


def tail_words(cut: TailCut, at_fixed_conditions: bool) -> str:
    return f"{cut.end} {100 * cut.nominal:g}%" + " at fixed conditions" * at_fixed_conditions


def cut_line(cut: Efficiency) -> Line:
    return ratio_line("Cut", f"ratio of {'failing' if cut.of_failing else 'passing'} shares", cut)


def check_line(test: str, where: str, check: Check) -> Line:
    before, after, noise, limit = (_figure(value, ".4f") for value in check)
    return Line(test, where, before, after, noise, limit, check.passed, check.has_power)


def ratio_line(test: str, where: str, share: Efficiency) -> Line:
    figures = *share.ratios[:2], share.noise, *share.limits
    before, after, noise, low, high = (_figure(value, ".2f") for value in figures)
    limit = "-" if low == "-" else f"{low} to {high}"
    return Line(test, where, before, after, noise, limit, share.passed, share.has_power)


def counted(findings: Findings) -> str:
    sim, data = findings.events["sim"], findings.events["data"]
    if not (sim.is_jagged or data.is_jagged):
        return f"{sim.used:,} simulated and {data.used:,} data events"
    return (
        f"{sim.used:,} simulated and {data.used:,} data objects "
        f"of {sim.table_rows:,} and {data.table_rows:,} events"
    )


def as_text(findings: Findings) -> str:
    table = [["", "", "before", "after", "limit", ""]]
    for name, line in all_lines(findings):
        figures = line.before, line.after, line.limit
        table.append([printable(name), printable(line.title), *figures, verdict(line.passed)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    head = f"Closure: {verdict(findings.passed)}, on {counted(findings)}"
    return "\n".join([head, *lines, *(f"Note: {printable(note)}" for note in notes(findings))])


def as_metrics(findings: Findings) -> dict[str, Any]:
    sim, data = findings.events["sim"], findings.events["data"]
    before, after = (float(abs(matrix).max()) for matrix in findings.correlation_differences)
    return {
        "verdict": verdict(findings.passed),
        "notes": notes(findings),
        "columns": {target.name: _target(target) for target in findings.targets}
        | {derived.name: _quantity(derived) for derived in findings.derived},
        "cuts": {name: _efficiency(cut) for name, cut in findings.cuts.items()},
        "controls": {control.name: _check("ks", control.check) for control in findings.controls},
        "classifier": _check("auc", findings.classifier) | _judged(findings.classifier),
        "correlations": {"largest_difference_before": before, "largest_difference_after": after},
        "orderings": [ordering._asdict() for ordering in findings.orderings],
        "events": {
            "sim": sim.used,
            "data": data.used,
            "table_rows": {"sim": sim.table_rows, "data": data.table_rows},
            "checked_share": dict(findings.checked_shares),
            "out_of_range": sim.out_of_range,
            "data_out_of_range": data.out_of_range,
            "effective": {"sim": sim.effective, "data": data.effective},
            "dropped": {"sim": sim.dropped, "data": data.dropped},
            "uncovered_share": {"sim": sim.uncovered, "data": data.uncovered},
            "training_share": {"sim": sim.trained_on, "data": data.trained_on},
        },
    }


def _judged(subject: Check | Efficiency | Quantity) -> dict[str, Any]:
    return {"verdict": verdict(subject.passed), "has_power": bool(subject.has_power)}


def _quantity(quantity: Quantity) -> dict[str, Any]:
    return _check("ks", quantity.check) | _judged(quantity) | {"tails": _tails(quantity.tails)}


def _target(target: TargetFindings) -> dict[str, Any]:
    where, check = target.worst_slice
    return _quantity(target) | {
        "conditional_tails": _tails(target.conditional_tails),
        "worst_slice": {"where": where} | _check("ks", check),
        "flatness": {side: flatness.gap for side, flatness in target.flatness.items()},
        "median_shift": _number(target.shifts.median),
        "median_absolute_shift": _number(target.shifts.median_size),
    }


def _tails(tails: Tails) -> dict[str, Any]:
    return {
        end: [
            {"share": cut.nominal, "cut": cut.value} | _efficiency(share)
            for cut, share in tails
            if cut.end == end
        ]
        for end in ("low", "high")
    }


def _efficiency(share: Efficiency) -> dict[str, Any]:
    return share.shares._asdict() | {
        "ratio": _number(share.ratios.after),
        "noise": _number(share.noise),
        "limits": list(map(_number, share.limits)),
        "spread": share.spread if share.replicas else None,
        **_judged(share),
    }


def _check(measure: str, check: Check) -> dict[str, Any]:
    return {f"{measure}_{field}": _number(value) for field, value in check._asdict().items()}


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def _figure(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "-"
