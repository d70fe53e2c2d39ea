"""Draw a target in slices of each of its conditions."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyqmap._validation.checks.columns import ComparedTarget
from pyqmap._validation.checks.measures.slices import SlicedTarget
from pyqmap._validation.report.figures import style
from pyqmap._weighted import Numbers

_PANELS_IN_A_ROW = 3


def profile_figure(target: ComparedTarget) -> Figure:
    """For each condition: the quantiles, the share of any atom, and the slices' KS distances."""
    columns = min(len(target.profiles), _PANELS_IN_A_ROW)
    if len(target.profiles) == 4:  # two rows of two, and not three and one
        columns = 2
    rows = math.ceil(len(target.profiles) / columns)
    heights = [5, 2, 2] if target.atoms else [5, 2]
    size = (11.4 if columns > 1 else 5.6, rows * (0.4 * sum(heights) + 0.6) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(rows * len(heights), columns, height_ratios=heights * rows)
    for index, profile in enumerate(target.profiles):
        row, column = divmod(index, columns)
        top = figure.add_subplot(grid[row * len(heights), column])
        lower = [
            figure.add_subplot(grid[row * len(heights) + k, column], sharex=top)
            for k in range(1, len(heights))
        ]
        for upper in top, *lower[:-1]:
            upper.tick_params(labelbottom=False)
        if profile.ticks:
            places = profile.centres
            style.label_ticks(lower[-1], places, profile.ticks)
        else:
            places = style.slice_places(lower[-1], profile.centres)
        for band, line in zip(profile.bands[:2], style.LINES, strict=True):
            top.plot(places, band, marker="_" if len(places) == 1 else "", **line)
        for quantile, error in zip(profile.bands.data.T, profile.errors.data.T, strict=True):
            top.errorbar(places, quantile, error, **style.POINTS)
        for quantile, error in zip(profile.bands.after.T, profile.errors.after.T, strict=True):
            top.fill_between(places, quantile - error, quantile + error, **style.BAND)
        bands = np.array(profile.bands)
        bands = bands[np.isfinite(bands)]
        if target.histogram.axis.logarithmic and len(bands) and 0 < 20 * bands.min() < bands.max():
            top.set_yscale("log")
        if profile.atom_shares:
            for share, line in zip(profile.atom_shares[:2], style.LINES, strict=True):
                lower[0].plot(places, share[:, 0], **line)
            share, error = profile.atom_shares.after.T
            lower[0].fill_between(places, share - error, share + error, **style.BAND)
            lower[0].errorbar(places, *profile.atom_shares.data.T, **style.POINTS)
            lower[0].yaxis.set_major_formatter(style.percent)
        _slice_distances(lower[-1], places, profile)
        lower[-1].set_xlabel(style.name(profile.condition, 36), parse_math=False)
        if column == 0:
            top.set_ylabel(style.name(target.name, 24), parse_math=False)
            lower[-1].set_ylabel("KS")
            if target.atoms:
                only = f"At {target.atoms[0]:g}"
                lower[0].set_ylabel(only if len(target.atoms) == 1 else "On atoms")
    style.legend(figure, style.CORRECTION)
    return figure


def _slice_distances(axes: Axes, places: Numbers, profile: SlicedTarget) -> None:
    before, after, limit = np.array([[ks.before, ks.after, ks.limit] for ks in profile.ks]).T
    known = places[np.isfinite(places)]
    padded = (
        np.pad(known, 1, "reflect", reflect_type="odd")
        if len(known) > 1
        else known + np.arange(-1, 2)
    )
    edges = (padded[:-1] + padded[1:]) / 2
    axes.stairs(np.nan_to_num(limit[np.isfinite(places)]), edges, fill=True, color=style.GREY)
    axes.plot(places, before, **style.LINES[0])
    axes.plot(places, after, marker="o", markersize=2.5, **style.LINES[1])
    for word in "undecided", "fail":
        marked = np.array([ks.verdict == word for ks in profile.ks])
        axes.plot(places[marked], after[marked], "o", color=style.VERDICTS[word], markersize=5)
    # A square-root scale shows the limit however bad the simulation was before.
    top = 1.2 * np.nanmax([*before, *after, *limit, 0.1])
    axes.set_yscale("function", functions=(_root, np.square))
    ticks = [0, 0.1, 0.5] if top > 0.5 else [0, 0.02, 0.1]
    axes.set_yticks(ticks, map(str, ticks))
    axes.set_ylim(0, top)


def _root(values: Numbers) -> Numbers:
    return np.sqrt(np.abs(values))
