"""Draw a target's mean shift against each input."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyqmap._validation.checks.measures.labels import shortened
from pyqmap._validation.effects.results import ShiftProfile, TargetShifts
from pyqmap._validation.report.figures import style
from pyqmap._validation.samples.table import Integers
from pyqmap._weighted import Numbers

_PANELS_IN_A_ROW = 4
_MOST_LABELS = 16  # of a category. The most frequent are shown.
_MOST_VALUES = 100  # of an integer, likewise
_MEANS: dict[str, Any] = {"color": style.AFTER, "marker": "o", "markersize": 2.5, "elinewidth": 0.6}
_COLOURS = style.BEFORE, "#8e44ad", style.ALARM, "#7a6a00", "#d1559c", "#555555"
_DASHES = "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2))


def shift_figure(target: TargetShifts) -> Figure:
    """The panels share one scale, so that the inputs that matter stand out."""
    rows = math.ceil(len(target.profiles) / _PANELS_IN_A_ROW)
    columns = math.ceil(len(target.profiles) / rows)
    figure = Figure(figsize=(max(2.7 * columns + 0.6, 5.6), 2.1 * rows + 0.5), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes in panels.flat[len(target.profiles) :]:
        axes.remove()
    for axes, (name, profile) in zip(panels.flat, target.profiles.items(), strict=False):
        _panel(axes, profile)
        title = name if name in target.conditions else f"{name} (later in the chain)"
        axes.set_xlabel(style.name(title, 32), parse_math=False)
    panels[0, 0].set_ylim(_limits(target))
    for axes in panels[:, 0]:
        axes.set_ylabel(style.name(f"Shift of {target.scale.name}", 24), parse_math=False)
    handles, labels = panels[0, 0].get_legend_handles_labels()
    legend = figure.legend(handles, labels, loc="outside upper center", ncols=max(columns, 2))
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _shown_bins(profile: ShiftProfile) -> Integers:
    bins, moments = profile.bins, profile.moments
    usable = np.flatnonzero(moments.has_several_rows & np.isfinite(bins.centres))
    most = _MOST_LABELS if bins.labels else _MOST_VALUES
    return np.sort(usable[np.argsort(-moments.weights[usable], kind="stable")[:most]])


def _limits(target: TargetShifts) -> tuple[float, float]:
    """They hold 0 and every line. A band that is very wide in a few bins would flatten all else."""
    lines: list[Numbers] = [np.zeros(1)]
    bands: list[Numbers] = [np.zeros(1)]
    for profile in target.profiles.values():
        shown = _shown_bins(profile)
        means = profile.moments.means[shown]
        lines += means, *(varied[shown] for varied in profile.variations.values())
        if profile.statistical is not None:
            bands += means - profile.statistical[shown], means + profile.statistical[shown]
    low, high = np.nanmin(np.concatenate(lines)), np.nanmax(np.concatenate(lines))
    lowest, highest = np.nanquantile(np.concatenate(bands), [0.01, 0.99])
    low, high = min(low, lowest), max(high, highest)
    margin = 0.06 * (high - low) or 1.0
    return low - margin, high + margin


def _panel(axes: Axes, profile: ShiftProfile) -> None:
    bins, moments = profile.bins, profile.moments
    shown = _shown_bins(profile)
    if bins.labels and len(shown):
        places = np.arange(len(shown), dtype=float)
        style.label_ticks(axes, places, [shortened(bins.labels[code]) for code in shown.tolist()])
        axes.set_xlim(-0.5, len(shown) - 0.5)
    else:
        places = style.slice_places(axes, bins.centres[shown]) if len(shown) else shown * 1.0
    means, are_points = moments.means[shown], bins.is_by_value or len(shown) == 1

    axes.axhline(0, color=style.DATA, linewidth=0.6)
    line = "none" if are_points else "-"
    axes.errorbar(
        places, means, moments.errors[shown], linestyle=line, label="Mean shift", **_MEANS
    )
    if profile.statistical is not None:
        spread, label = profile.statistical[shown], "Replicas' spread"
        if are_points:
            width = 0.7 * (np.diff(places).min() if len(places) > 1 else 1)
            axes.bar(places, 2 * spread, width, means - spread, label=label, **style.MAP)
        else:
            axes.fill_between(places, means - spread, means + spread, label=label, **style.MAP)
    looks = zip(cycle(_COLOURS), cycle(_DASHES))
    for (name, varied), (colour, dashes) in zip(profile.variations.items(), looks, strict=False):
        kind: Any = {"linestyle": "none", "marker": "_"} if are_points else {"linestyle": dashes}
        axes.plot(places, varied[shown], color=colour, label=f"Variation {name}", **kind)
