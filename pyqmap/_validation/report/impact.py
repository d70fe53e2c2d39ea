"""What `impact` returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyqmap._floats import with_default_floats
from pyqmap._validation.effects.results import Effects
from pyqmap._validation.report import impact_words as words
from pyqmap._validation.report.base import Presentation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ImpactReport(Presentation):
    """The result of `impact`. It prints as a summary, and displays whole in a notebook."""

    _title = "Impact report"
    _template = "impact.html"

    def __init__(self, effects: Effects, about: Mapping[str, str]) -> None:
        super().__init__(about)
        self._effects = effects

    @cached_property
    @with_default_floats
    def metrics(self) -> dict[str, Any]:
        """The efficiencies, the means and their uncertainties, ready for `json.dumps`."""
        return self._effects.metrics()

    @with_default_floats
    def __repr__(self) -> str:
        return words.as_text(self._effects)

    def _draw(self) -> dict[str, "Figure"]:
        from pyqmap._validation.report.figures import style
        from pyqmap._validation.report.figures.shift import shift_figure

        with style.applied():
            targets = self._effects.targets
            return {f"shift/{name}": shift_figure(own) for name, own in targets.items()}

    def _template_values(self) -> dict[str, Any]:
        effects = self._effects
        return {
            "effects": effects,
            "counted": words.counted(effects),
            "efficiencies": words.efficiency_table(effects),
            "means": words.mean_table(effects),
            "notes": words.notes(effects),
            "of_width": words.of_width,
        }
