"""The look that all plots share."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pyqmap._validation.statistics import Three
from pyqmap._validation.text import printable

BEFORE, AFTER, DATA, GREY, ALARM = "#d9730d", "#1f66c1", "#111111", "#dcdfe4", "#c62828"
LINES: tuple[dict[str, Any], ...] = (
    {"color": BEFORE, "linestyle": "--", "linewidth": 1.3},
    {"color": AFTER, "linestyle": "-", "linewidth": 1.5},
)
POINTS: dict[str, Any] = {"color": DATA, "marker": "o", "markersize": 3, "linestyle": "none"}
BAND: dict[str, Any] = {"color": AFTER, "alpha": 0.2, "linewidth": 0}
MAP: dict[str, Any] = {"color": "#2a9d8f", "alpha": 0.45, "linewidth": 0}  # the replicas' spread
CORRECTION = Three("Simulation", "Corrected", "Data")
REWEIGHTING = Three("Simulation as given", "Reweighted", "Data")
_STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "svg.fonttype": "none",  # the browser sets the text, so that names show in any script
    "svg.hashsalt": "pyqmap",
}


@contextmanager
def applied() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|.* does not support .* natively")
        yield


def percent(share: float, _: float) -> str:
    return f"{100 * share:.4g}%"


def legend(figure: Figure, names: Three[str], has_replicas: bool = False) -> None:
    handles: list[Artist] = [Line2D([], [], **style) for style in (*LINES, POINTS)]
    handles += [Patch(**MAP)] * has_replicas
    labels = [*names, "Map's uncertainty"][: len(handles)]
    figure.legend(handles, labels, loc="outside upper center", ncols=4, columnspacing=1.2)


def name(text: str, width: int) -> str:
    """A user's text on at most three lines. Show it with `parse_math=False`."""
    lines = textwrap.wrap(printable(text), width)
    return "\n".join(lines[:3]) + "…" * (len(lines) > 3)
