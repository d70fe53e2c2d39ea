"""The findings in words and numbers, which need no plotting library."""

import math
from collections.abc import Iterator
from typing import Any

from pyqmap._validation.findings import Check, Findings, Quantity, TargetFindings
from pyqmap._validation.text import printable

_TRAINED_ON = 0.2  # a smaller overlap could be chance, and flatters little
_WORTH_A_NOTE = 0.01  # as a share of a sample
_BLUNT = 0.1  # a limit on the KS distance that lets large faults through
_ALIKE = 0.25  # a correlation between neighbouring rows
_SIDES = {"sim": "simulation", "data": "data"}
CLASSIFIER = "Classifier AUC"


def verdict(passed: bool) -> str:
    return "pass" if passed else "fail"


def tests(quantity: Quantity) -> dict[str, Check]:
    """The checks behind a verdict, under their titles."""
    found = {"KS distance": quantity.check}
    if isinstance(quantity, TargetFindings):
        where, check = quantity.worst_slice
        found[f"Worst slice: {where}"] = check
    return found


def notes(findings: Findings) -> list[str]:
    """What a reader must know to weigh the verdicts."""
    found = [note for side in findings.events for note in _about_events(findings, side)]
    if not findings.passed:
        found += _possible_causes(findings)
    if (limit := max(target.check.limit for target in findings.targets)) > _BLUNT:
        found.append(
            f"The samples are small: a KS distance up to {limit:.2f} would pass. "
            "Use more events for a sharper test."
        )
    if findings.inverted:
        found.append(
            "This is an inverse map. “Simulation” here is the sample that it corrects, "
            "and “data” the sample that it aims at."
        )
    return found


def _about_events(findings: Findings, side: str) -> Iterator[str]:
    events = findings.events[side]
    name, other = _SIDES[side], _SIDES["data" if side == "sim" else "sim"]
    if (events.trained_on or 0) >= _TRAINED_ON:
        share = "The" if events.trained_on == 1 else f"About {events.trained_on:.0%} of the"
        yield (
            f"{share} {name} comes from the map's training sample. "
            "That flatters the map: check it on events that the fit has not seen."
        )
    if events.dropped:
        yield f"Rows of the {name} dropped for a non-finite value: {events.dropped:,}."
    if (outside := (events.out_of_range or 0) / events.used) >= _WORTH_A_NOTE:
        yield (
            f"{outside:.1%} of the {name} lies outside the training range of the controls, "
            "where the map extrapolates."
        )
    if events.uncovered >= _WORTH_A_NOTE:
        yield (
            f"{events.uncovered:.1%} of the {name} is left out of the comparison, because the "
            f"{other} has few or no events with such controls."
        )


def _possible_causes(findings: Findings) -> Iterator[str]:
    for target in findings.targets:
        if target.spike:
            yield (
                f"In the data, {target.name} repeats values: {target.spike[0]:g} alone holds "
                f"{target.spike[1]:.1%} of the events. The map smooths over them, which the "
                "tests can see. If the column is rounded, give it a step."
            )
    neighbours = max(f.neighbours for target in findings.targets for f in target.flatness.values())
    if neighbours > _ALIKE:
        yield (
            f"Neighbouring rows are alike (correlation {neighbours:.2f}). If they are not "
            "independent events, as in a time series, the true noise and limits are larger."
        )
    if unbalanced := [control.name for control in findings.controls if not control.passed]:
        yield (
            f"The reweighting could not match {', '.join(unbalanced)} to the data, "
            "so a failure may not be the map's fault."
        )


def as_text(findings: Findings) -> str:
    table = [["", "", "before", "after", "limit", ""]]
    rows = [(q.name, *test) for q in findings.quantities for test in tests(q).items()]
    for name, test, check in [*rows, ("all inputs", CLASSIFIER, findings.classifier)]:
        figures = (f"{n:.4f}".replace("nan", "-") for n in (check.before, check.after, check.limit))
        table.append([printable(name), printable(test), *figures, verdict(check.passed)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    sim, data = findings.events["sim"].used, findings.events["data"].used
    head = f"Closure: {verdict(findings.passed)}, on {sim:,} simulated and {data:,} data events"
    return "\n".join([head, *lines, *(f"Note: {printable(note)}" for note in notes(findings))])


def as_metrics(findings: Findings) -> dict[str, Any]:
    sim, data = findings.events["sim"], findings.events["data"]
    before, after = (float(abs(matrix).max()) for matrix in findings.correlation_differences)
    return {
        "verdict": verdict(findings.passed),
        "notes": notes(findings),
        "columns": {target.name: _target(target) for target in findings.targets}
        | {derived.name: _quantity(derived) for derived in findings.derived},
        "controls": {control.name: _check("ks", control.check) for control in findings.controls},
        "classifier": _check("auc", findings.classifier)
        | {"verdict": verdict(findings.classifier.passed)},
        "correlations": {"largest_difference_before": before, "largest_difference_after": after},
        "events": {
            "sim": sim.used,
            "data": data.used,
            "out_of_range": sim.out_of_range,
            "data_out_of_range": data.out_of_range,
            "effective": {"sim": sim.effective, "data": data.effective},
            "dropped": {"sim": sim.dropped, "data": data.dropped},
            "uncovered_share": {"sim": sim.uncovered, "data": data.uncovered},
            "training_share": {"sim": sim.trained_on, "data": data.trained_on},
        },
    }


def _quantity(quantity: Quantity) -> dict[str, Any]:
    return _check("ks", quantity.check) | {"verdict": verdict(quantity.passed)}


def _target(target: TargetFindings) -> dict[str, Any]:
    where, check = target.worst_slice
    return _quantity(target) | {
        "worst_slice": {"where": where} | _check("ks", check),
        "flatness": {side: flatness.gap for side, flatness in target.flatness.items()},
        "median_shift": _number(target.shifts.median),
        "median_absolute_shift": _number(target.shifts.median_size),
    }


def _check(measure: str, check: Check) -> dict[str, Any]:
    return {f"{measure}_{field}": _number(value) for field, value in check._asdict().items()}


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
