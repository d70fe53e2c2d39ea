"""What `closure` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyqmap._floats import with_default_floats
from pyqmap._tables.pairing import after_a_shuffle
from pyqmap._validation.checks.base import SummaryRow
from pyqmap._validation.checks.events import EventsCheck
from pyqmap._validation.checks.findings import ClosureFindings
from pyqmap._validation.checks.measures import limits
from pyqmap._validation.report import summary
from pyqmap._validation.report.base import Presentation
from pyqmap._validation.report.notes import notes
from pyqmap._weighted import Numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Presentation):
    """The result of `closure`. It prints as a summary, and displays whole in a notebook."""

    _title = "Closure report"
    _template = "closure.html"

    def __init__(
        self,
        findings: ClosureFindings,
        about: Mapping[str, str],
        weights: dict[str, Numbers],
        shuffled: Sequence[str],
    ) -> None:
        """`shuffled` names the samples whose rows came in an order that the user cannot know."""
        super().__init__(about)
        self._findings, self._weights, self._shuffled = findings, weights, shuffled

    @property
    def weights(self) -> dict[str, Numbers]:
        """The final weight of each row or object of ``"sim"`` and ``"data"``; 0 if dropped."""
        if self._shuffled:
            consequence = "the report's weights cannot be paired with its rows"
            remedy = "pass the computed table"
            raise ValueError(after_a_shuffle(self._shuffled[0], consequence, remedy))
        return self._weights

    @cached_property
    @with_default_floats
    def metrics(self) -> dict[str, Any]:
        """The verdicts and their numbers, ready for `json.dumps`."""
        return summary.as_metrics(self._findings)

    @with_default_floats
    def __repr__(self) -> str:
        return summary.as_text(self._findings)

    def _describe(
        self,
        about: Mapping[str, str],
        n_events: Mapping[str, int],
        shares: Mapping[str, float],
        is_jagged: bool,
    ) -> None:
        """Say where the tables came from, if the caller flattened them or took a part of them.

        `n_events` and `shares` have each side's events and checked share. The entries of `about`
        come first on the page, and replace those of the same title. Call this before `metrics`.
        """
        sides = self._findings[EventsCheck].sides
        for side, account in sides.items():
            sides[side] = replace(
                account, table_rows=n_events[side], checked_share=shares[side], is_jagged=is_jagged
            )
        others = {title: words for title, words in self._about.items() if title not in about}
        self._about = {**about, **others}

    def _remark(self, note: str, about: Mapping[str, str]) -> None:
        """Add a note of the caller's, and entries for the page. Call this before `metrics`."""
        self._findings.remarks.append(note)
        self._about = {**self._about, **about}

    def _draw(self) -> dict[str, "Figure"]:
        from pyqmap._validation.report.figures.closure import draw

        return draw(self._findings)

    def _template_values(self) -> dict[str, Any]:
        return {
            "findings": self._findings,
            **self._findings.checks,
            "counted": summary.counted(self._findings),
            "notes": notes(self._findings),
            "limits": limits,
            "SummaryRow": SummaryRow,
        }
