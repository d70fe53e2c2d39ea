"""The look that all plots share."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pyqmap._validation.checks.measures.labels import distinct_numbers
from pyqmap._validation.report.text import printable
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers

BEFORE, AFTER, DATA, GREY, ALARM = "#d9730d", "#1f66c1", "#111111", "#dcdfe4", "#c62828"
VERDICTS = {"pass": AFTER, "fail": ALARM, "undecided": "#8b939e"}  # the colour of a judged point
LINES: tuple[dict[str, Any], ...] = (
    {"color": BEFORE, "linestyle": "--", "linewidth": 1.3},
    {"color": AFTER, "linestyle": "-", "linewidth": 1.5},
)
POINTS: dict[str, Any] = {"color": DATA, "marker": "o", "markersize": 3, "linestyle": "none"}
BAND: dict[str, Any] = {"color": AFTER, "alpha": 0.2, "linewidth": 0}
MAP: dict[str, Any] = {"color": "#2a9d8f", "alpha": 0.45, "linewidth": 0}  # the replicas' spread
CORRECTION = BeforeAfterData("Simulation", "Corrected", "Data")
REWEIGHTING = BeforeAfterData("Simulation as given", "Reweighted", "Data")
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
    """Set aside the user's settings, and warnings of glyphs that only matplotlib's font lacks."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|.* does not support .* natively")
        yield


def as_svg(figure: Figure) -> bytes:
    file = BytesIO()
    with applied():
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return file.getvalue()


def percent(share: float, _: float) -> str:
    return f"{100 * share:.4g}%"


def legend(figure: Figure, names: BeforeAfterData[str], has_replicas: bool = False) -> None:
    handles: list[Artist] = [Line2D([], [], **style) for style in (*LINES, POINTS)]
    labels = list(names)
    if has_replicas:
        handles.append(Patch(**MAP))
        labels.append("Map's uncertainty")
    figure.legend(handles, labels, loc="outside upper center", ncols=4, columnspacing=1.2)


def name(text: str, width: int) -> str:
    """A user's text on at most three lines. Show it with `parse_math=False`."""
    lines = textwrap.wrap(printable(text), width)
    shown = "\n".join(lines[:3])
    return f"{shown}…" if len(lines) > 3 else shown


def label_ticks(axes: Axes, places: Numbers, labels: Sequence[str]) -> None:
    """Write a category's labels along the axis, slanted unless they fit side by side."""
    texts = list(map(printable, labels))
    texts = [text if len(text) <= 20 else f"{text[:9]}…{text[-10:]}" for text in texts]
    look: dict[str, Any] = {"parse_math": False}
    if len(texts) * (max(map(len, texts)) + 1) > 36:
        look |= {"rotation": 50, "ha": "right", "rotation_mode": "anchor", "size": 7.5}
    axes.set_xticks(places, texts, **look)


def slice_places(axes: Axes, centres: Numbers) -> Numbers:
    """Where to draw slices, with the ticks set to match.

    They go at their centres, unless they are few or one gap would take about half of the axis, as
    beside a sentinel. Then they are evenly spaced, and labelled with their centres.
    """
    known = centres[np.isfinite(centres)]
    gaps = np.diff(known)
    if len(known) > 4 and gaps.max() < 0.45 * gaps.sum():
        whole = bool((known == np.rint(known)).all())
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        return centres
    places = np.where(np.isfinite(centres), np.arange(len(centres)), np.nan)
    every = math.ceil(len(known) / 6) or 1
    axes.set_xticks(places[np.isfinite(centres)][::every], distinct_numbers(known[::every]))
    axes.set_xlim(-0.5, len(centres) - 0.5)
    return places
