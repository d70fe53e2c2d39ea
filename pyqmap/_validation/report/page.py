"""Fill a template, to give one HTML page without scripts or links to other files."""

import math
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from pyqmap._validation.report.figures.style import as_svg
from pyqmap._validation.report.text import printable


def render(template: str, values: Mapping[str, Any]) -> str:
    """Every value that the template shows is escaped, so users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyqmap._validation.report", "templates"),
        autoescape=True,
        finalize=_without_control_characters,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        data_url=_data_url,
        number=_number,
        percent_with_error=_percent_with_error,
    )
    return environment.get_template(template).render(values)


def _without_control_characters(value: Any) -> Any:
    """Markup is the templates' own output, whose line breaks must stay."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _data_url(figure: Figure) -> Markup:
    """Base64 has nothing to escape, so marking it as safe spares a pass over each character."""
    return Markup(f"data:image/svg+xml;base64,{b64encode(as_svg(figure)).decode()}")


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "\N{EN DASH}"


def _percent_with_error(share: float, error: float) -> str:
    """Such as "12.30 ± 0.25%": both with the decimals that show two digits of the error."""
    _, _, exponent = f"{100 * error:.1e}".partition("e")
    decimals = min(max(1 - int(exponent), 0), 8)
    return f"{100 * share:.{decimals}f} ± {100 * error:.{decimals}f}%"
