"""What a reader must know to weigh the verdicts, in sentences."""

from collections.abc import Iterator, Sequence

from pyqmap._validation.checks.columns import ColumnsCheck
from pyqmap._validation.checks.controls import ControlsCheck
from pyqmap._validation.checks.cuts import CutsCheck
from pyqmap._validation.checks.events import EventsCheck, RowAccount
from pyqmap._validation.checks.findings import ClosureFindings

_TRAINED_ON = 0.2  # the share of training rows from which a sample gets a note
_WORTH_A_NOTE = 0.01  # as a share of a sample
_BLUNT = 0.1  # a limit on the KS distance, above which large faults would pass
_ALIKE = 0.25  # a correlation between neighbouring rows, above which they are not independent
_SIDES = {"sim": "simulation", "data": "data"}


def notes(findings: ClosureFindings) -> list[str]:
    found = list(findings.remarks)
    for side, account in findings[EventsCheck].sides.items():
        found += _about_events(side, account)
    found += _rounding(findings)
    if findings.is_decided and findings.verdict == "fail":
        found += _possible_causes(findings)
    found += _undecided(findings)
    found += _power(findings)
    if findings.inverted:
        found.append(
            "This is an inverse map. “Simulation” here is the sample that it corrects, "
            "and “data” the sample that it aims at."
        )
    return found


def _rounding(findings: ClosureFindings) -> Iterator[str]:
    by_words: dict[str, list[str]] = {}
    for name, words in findings.rounded.items():
        by_words.setdefault(words, []).append(name)
    if by_words:
        listed = "; ".join(f"{_listed(names)} to {words}" for words, names in by_words.items())
        yield (
            f"The values are rounded, so the samples are compared at that precision: {listed}. "
            "Round corrected values likewise before you cut on a point of that grid."
        )
    elif findings.spread:
        yield (
            f"The simulation's {_listed(findings.spread)} are rounded more than the data's, and "
            "were spread within their precision for the comparison."
        )


def _undecided(findings: ClosureFindings) -> Iterator[str]:
    """A column's farthest tails are nearly always undecided, so only a whole end is named."""
    if not findings.is_decided:
        yield (
            "Nothing could be judged: the limits of every check are too wide. The report fails for "
            "that reason alone, and shows no fault of the map. Use more events."
        )
        return
    names = [own.in_a_sentence for own in findings.verdicts if own.verdict == "undecided"]
    for column in findings[ColumnsCheck].judged:
        for end in "low", "high":
            words = {tail.efficiency.verdict for tail in column.all_tails if tail.cut.end == end}
            if words == {"undecided"} and column.name not in names:
                names.append(f"the {end} tail of {column.name}")
    if names:
        yield (
            f"Undecided: the limits are too wide to judge {_listed(names)}. Too few events lie "
            "there, or too many of their weights cancel."
        )


def _power(findings: ClosureFindings) -> Iterator[str]:
    blind = [
        own.in_a_sentence
        for own in findings.verdicts
        if own.verdict == "pass" and not own.has_power
    ]
    if blind:
        yield (
            f"No power: the uncorrected simulation also passes the checks of {_listed(blind)}, "
            "so they do not show that the map helps."
        )
    limit = max(target.ks.limit for target in findings[ColumnsCheck].targets)
    if limit > _BLUNT:
        yield (
            f"The samples are small: a KS distance up to {limit:.2f} would not fail. "
            "Use more events for a sharper test."
        )


def _listed(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _about_events(side: str, events: RowAccount) -> Iterator[str]:
    name, other = _SIDES[side], _SIDES["data" if side == "sim" else "sim"]
    if (events.trained_on or 0) >= _TRAINED_ON:
        share = "The" if events.trained_on == 1 else f"About {events.trained_on:.0%} of the"
        yield (
            f"{share} {name} comes from the map's training sample. "
            "That flatters the map: check it on events that the fit has not seen."
        )
    if (checked := events.checked_share) < 1:
        yield f"The {name} is large, so a random {100 * checked:.3g}% of it was checked."
    if events.dropped:
        yield f"Rows of the {name} dropped for a non-finite value: {events.dropped:,}."
    if events.outside.share >= _WORTH_A_NOTE:
        yield (
            f"{events.outside.share:.1%} of the {name} lies outside the training range of "
            f"{_listed(events.outside.chief_inputs)}, where the map extrapolates."
        )
    if events.uncovered >= _WORTH_A_NOTE:
        yield (
            f"{events.uncovered:.1%} of the {name} is left out of the comparison, because the "
            f"{other} has few or no events with such controls."
        )


def _possible_causes(findings: ClosureFindings) -> Iterator[str]:
    """Reasons for a failure other than a wrong map."""
    columns, cuts = findings[ColumnsCheck], findings[CutsCheck]
    controls = findings[ControlsCheck].reweighted
    for target in columns.targets:
        if target.spike:
            yield (
                f"In the data, {target.name} repeats values: {target.spike[0]:g} alone holds "
                f"{target.spike[1]:.1%} of the events. The map smooths over them, which the "
                "tests can see. If that value is special, name it as an atom."
            )
    neighbours = max(f.neighbours for target in columns.targets for f in target.flatness.values())
    if neighbours > _ALIKE:
        yield (
            f"Neighbouring rows are alike (correlation {neighbours:.2f}). If they are not "
            "independent events, as in a time series, the true noise and limits are larger."
        )
    inexact = [
        verdict.subject
        for check in (columns, cuts)
        for verdict in check.verdicts()
        if verdict.verdict == "fail" and verdict.subject in check.by_event
    ]
    if controls and inexact:
        yield (
            f"For {_listed(inexact)}, whole events are reweighted, which is less exact than for "
            "objects. To check some of the objects, keep them all and hide the others with ak.mask."
        )
    if unbalanced := [control.name for control in controls if control.ks.verdict == "fail"]:
        yield (
            f"The reweighting could not match {', '.join(unbalanced)} to the data, "
            "so a failure may not be the map's fault."
        )
