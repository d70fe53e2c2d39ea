"""What `closure` returns."""

import html
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyqmap._atomic import atomic_path
from pyqmap._extras import EXTRAS, has_extra, naming_old_versions, require_extra
from pyqmap._validation import summary
from pyqmap._validation.findings import Findings
from pyqmap._validation.statistics import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """The result of `closure`. It prints as a summary, and displays whole in a notebook."""

    def __init__(self, findings: Findings, sim_weights: Floats, data_weights: Floats) -> None:
        self._findings = findings
        self._weights = {"sim": sim_weights, "data": data_weights}

    @property
    def weights(self) -> dict[str, Floats]:
        """The final weight of each row or object of ``"sim"`` and ``"data"``; 0 if dropped."""
        return self._weights

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The verdicts and their numbers, ready for `json.dumps`."""
        return summary.as_metrics(self._findings)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The plots by name, such as ``"distribution/r9"``. Changes to them show in `save`."""
        require_extra("plot", "drawing the report")
        with naming_old_versions("drawing the report", *EXTRAS["plot"], but=()):
            from pyqmap._validation.plots import draw

            return draw(self._findings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no other, and that appears whole or not at all."""
        page = self._page()
        with atomic_path(path) as partial:
            partial.write_text(page, encoding="utf-8")

    def _describe(
        self,
        about: Mapping[str, str],
        n_events: Mapping[str, int],
        shares: Mapping[str, float],
        is_jagged: bool,
    ) -> None:
        """Add what the caller knows of the flat tables that it gave, before anything is shown."""
        found = self._findings
        events = {
            side: replace(own, table_rows=n_events[side], is_jagged=is_jagged)
            for side, own in found.events.items()
        }
        self._findings = replace(
            found, events=events, checked_shares=shares, about={**about, **found.about, **about}
        )

    def __repr__(self) -> str:
        return summary.as_text(self._findings)

    def _repr_html_(self) -> str | None:
        """A frame keeps the page's styles out of the notebook."""
        if not has_extra("plot"):
            return None
        style = "width: 100%; height: 720px; border: 0"
        page = html.escape(self._page())
        return f'<iframe title="Closure report" style="{style}" srcdoc="{page}"></iframe>'

    def _page(self) -> str:
        figures = self.figures
        from pyqmap._validation.page import page

        return page(self._findings, figures)
