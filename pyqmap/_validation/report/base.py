"""What any report object does: hold its figures, save its page, and display in a notebook."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from pyqmap._atomic import atomic_path
from pyqmap._extras import EXTRAS, has_extra, naming_old_versions, require_extra
from pyqmap._floats import with_default_floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PURPOSE = "drawing the report"


class Presentation(ABC):
    """A report's figures and page. The extra `plot` is imported only when one is asked for."""

    _title: ClassVar[str]
    _template: ClassVar[str]  # a file in templates/, which extends frame.html

    def __init__(self, about: Mapping[str, str]) -> None:
        self._about = about

    @abstractmethod
    def _draw(self) -> dict[str, "Figure"]:
        """The figures by name."""

    @abstractmethod
    def _template_values(self) -> dict[str, Any]:
        """What the template reads, besides `title`, `about` and `figures`."""

    @cached_property
    @with_default_floats
    def figures(self) -> dict[str, "Figure"]:
        """The plots by name, such as ``"distribution/r9"``. Changes to them show in `save`."""
        require_extra("plot", _PURPOSE)
        with naming_old_versions(_PURPOSE, *EXTRAS["plot"], but=()):
            return self._draw()

    @with_default_floats
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no other, and that appears whole or not at all."""
        page = self._page()
        with atomic_path(path) as partial:
            partial.write_text(page, encoding="utf-8")

    @with_default_floats
    def _repr_html_(self) -> str | None:
        """The page in an iframe, which keeps its styles out of the notebook."""
        if not has_extra("plot"):
            return None
        style = "width: 100%; height: 720px; border: 0"
        page = html.escape(self._page())
        return f'<iframe title="{self._title}" style="{style}" srcdoc="{page}"></iframe>'

    def _page(self) -> str:
        values = {"title": self._title, "about": self._about, "figures": self.figures}
        with naming_old_versions(_PURPOSE, *EXTRAS["plot"], but=()):
            from pyqmap._validation.report.page import render

            return render(self._template, values | self._template_values())
