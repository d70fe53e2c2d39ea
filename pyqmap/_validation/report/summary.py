"""The closure report as printed text and as metrics. Neither needs the extra `plot`."""

from typing import Any

from pyqmap._validation.checks.base import SummaryRow
from pyqmap._validation.checks.events import EventsCheck
from pyqmap._validation.checks.findings import ClosureFindings
from pyqmap._validation.report.notes import notes
from pyqmap._validation.report.text import aligned, printable

_ABOUT_THE_WORST = (
    'The worst slice or tail is chosen after the correction, and "before" is of that same one. '
    'So noise alone can make "after" the larger.'
)


def as_text(findings: ClosureFindings) -> str:
    table = [["", "", "before", "after", "limit", ""]]
    for verdict in findings.verdicts:
        for row in verdict.rows:
            titles = printable(verdict.subject), printable(row.title)
            table.append([*titles, row.before, row.after, row.limit, _verdict_of(row)])
    lines = [*aligned(table), _ABOUT_THE_WORST]
    head = f"Closure: {findings.verdict}, on {counted(findings)}"
    return "\n".join([head, *lines, *(f"Note: {printable(note)}" for note in notes(findings))])


def _verdict_of(row: SummaryRow) -> str:
    if row.verdict == "pass" and not row.has_power:
        return "pass (no power)"
    return row.verdict


def as_metrics(findings: ClosureFindings) -> dict[str, Any]:
    overall = {"verdict": findings.verdict, "notes": notes(findings)}
    return overall | {key: check.metrics() for key, check in findings.checks.items()}


def counted(findings: ClosureFindings) -> str:
    """The sizes of the samples, in words."""
    events = findings[EventsCheck]
    sim, data = events.sides["sim"], events.sides["data"]
    if not events.is_jagged:
        return f"{sim.used:,} simulated and {data.used:,} data events"
    return (
        f"{sim.used:,} simulated and {data.used:,} data objects "
        f"of {sim.table_rows:,} and {data.table_rows:,} events"
    )
