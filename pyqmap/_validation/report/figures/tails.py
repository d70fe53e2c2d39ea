"""Draw a column's tails: the share beyond each cut, and its ratio to the data's."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyqmap._validation.checks.columns import ComparedColumn, ComparedTarget
from pyqmap._validation.checks.measures.tails import TailShare
from pyqmap._validation.report.figures import style


def tail_figure(column: ComparedColumn) -> Figure:
    kinds = {"Ratio to data": column.tails}
    if isinstance(column, ComparedTarget) and column.conditional_tails:
        kinds["At fixed\nconditions"] = column.conditional_tails
    figure = Figure(figsize=(5.6, 2.5 + 1.1 * len(kinds)), layout="constrained")
    heights = [2] + [1] * len(kinds)
    grid = figure.subplots(len(heights), 2, sharey="row", height_ratios=heights)
    shares = [tail.efficiency for tail in column.all_tails]
    sizes = np.array([[share.ratios.after, share.limits[1]] for share in shares])
    reach = float(np.clip(1.3 * np.nanmax([sizes, 1 / np.maximum(sizes, 0.1)]), 1.5, 6))
    for (top, *lower), end in zip(grid.T, ("low", "high"), strict=True):
        _shares(top, [tail for tail in column.tails if tail.cut.end == end])
        top.set_xlabel(style.name(column.name, 24), parse_math=False)
        for axes, tails in zip(lower, kinds.values(), strict=True):
            _ratios(axes, [tail for tail in tails if tail.cut.end == end], reach)
            axes.xaxis.set_inverted(end == "high")
        lower[-1].set_xlabel(f"The data's {end} tail")
    for axes, label in zip(grid[:, 0], ["Share beyond", *kinds], strict=True):
        axes.set_ylabel(label)
    style.legend(figure, style.CORRECTION, any(share.replicas for share in shares))
    return figure


def _shares(axes: Axes, tails: list[TailShare]) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(style.percent)
    axes.yaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(MaxNLocator(4 if tails else 1))
    if not tails:
        axes.set_xticks([])
        return
    values, shares = [tail.cut.value for tail in tails], [tail.efficiency for tail in tails]
    before, after, data = np.transpose([share.shares for share in shares])
    spread = np.array([share.spread for share in shares])
    for own, line in zip((before, after), style.LINES, strict=True):
        axes.plot(values, np.where(own > 0, own, np.nan), marker="_", **line)
    floor = data.min() / 10
    axes.fill_between(values, *np.maximum([after - spread, after + spread], floor), **style.MAP)
    axes.errorbar(values, data, [share.errors.data for share in shares], **style.POINTS)


def _ratios(axes: Axes, tails: list[TailShare], reach: float) -> None:
    axes.set(xscale="log", yscale="log", xlim=(5e-4, 0.06), ylim=(1 / reach, reach))
    axes.set_xticks([0.001, 0.003, 0.01, 0.03], ["0.1%", "0.3%", "1%", "3%"])
    if reach > 4:
        ticks = [0.25, 1, 4]
    elif reach > 2:
        ticks = [0.5, 1, 2]
    else:
        ticks = [0.7, 1, 1.4]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.axhline(1, color=style.DATA, linewidth=0.6)
    for cut, share, _ in tails:
        span, after = [cut.nominal / 1.6, cut.nominal * 1.6], share.ratios.after
        axes.fill_between(span, *np.maximum(share.limits, 0.01), color=style.GREY, linewidth=0)
        spread = share.spread / share.rarer.data
        axes.fill_between(span, *np.maximum([after - spread, after + spread], 0.01), **style.MAP)
        colour = style.VERDICTS[share.verdict]
        _mark(axes, cut.nominal, share.ratios.before, reach, "_", style.BEFORE)
        _mark(axes, cut.nominal, after, reach, "o", colour)
        axes.vlines(cut.nominal, max(after - share.noise, 0.01), after + share.noise, colour)


def _mark(axes: Axes, nominal: float, ratio: float, reach: float, marker: str, colour: str) -> None:
    """Draw a ratio, or an arrow at the edge if it is off the scale."""
    place = np.clip(ratio, 1.08 / reach, reach / 1.08)
    if ratio > place:
        marker = "^"
    elif ratio < place:
        marker = "v"
    axes.plot(nominal, place, marker, color=colour, markersize=9 if marker == "_" else 4)
