"""Draw a column's tails: the share beyond each cut, and its ratio to the data's."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyqmap._validation import style
from pyqmap._validation.findings import Quantity, TargetFindings
from pyqmap._validation.tails import Tails


def tail_figure(quantity: Quantity) -> Figure:
    kinds = {"Ratio to data": quantity.tails}
    if isinstance(quantity, TargetFindings) and quantity.conditional_tails:
        kinds["At fixed\nconditions"] = quantity.conditional_tails
    figure = Figure(figsize=(5.6, 2.5 + 1.1 * len(kinds)), layout="constrained")
    heights = [2] + [1] * len(kinds)
    grid = figure.subplots(len(heights), 2, sharey="row", height_ratios=heights)
    shares = [share for tails in kinds.values() for _, share in tails]
    sizes = np.array([[share.ratios.after, share.limits[1]] for share in shares])
    reach = float(np.clip(1.3 * np.nanmax([sizes, 1 / np.maximum(sizes, 0.1)]), 1.5, 6))
    for (top, *lower), end in zip(grid.T, ("low", "high"), strict=True):
        _shares(top, [tail for tail in quantity.tails if tail[0].end == end])
        top.set_xlabel(style.name(quantity.name, 24), parse_math=False)
        for axes, tails in zip(lower, kinds.values(), strict=True):
            _ratios(axes, [tail for tail in tails if tail[0].end == end], reach)
            axes.xaxis.set_inverted(end == "high")
        lower[-1].set_xlabel(f"The data's {end} tail")
    for axes, label in zip(grid[:, 0], ["Share beyond", *kinds], strict=True):
        axes.set_ylabel(label)
    style.legend(figure, style.CORRECTION, any(share.replicas for share in shares))
    return figure


def _shares(axes: Axes, tails: Tails) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(style.percent)
    axes.yaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(MaxNLocator(4 if tails else 1))
    if not tails:
        axes.set_xticks([])
        return
    values = [cut.value for cut, _ in tails]
    before, after, data = np.transpose([share.shares for _, share in tails])
    spread = np.array([share.spread for _, share in tails])
    for own, line in zip((before, after), style.LINES, strict=True):
        axes.plot(values, np.where(own > 0, own, np.nan), marker="_", **line)
    floor = data.min() / 10
    axes.fill_between(values, *np.maximum([after - spread, after + spread], floor), **style.MAP)
    axes.errorbar(values, data, [share.errors.data for _, share in tails], **style.POINTS)


def _ratios(axes: Axes, tails: Tails, reach: float) -> None:
    axes.set(xscale="log", yscale="log", xlim=(5e-4, 0.06), ylim=(1 / reach, reach))
    axes.set_xticks([0.001, 0.003, 0.01, 0.03], ["0.1%", "0.3%", "1%", "3%"])
    ticks = [0.25, 1, 4] if reach > 4 else [0.5, 1, 2] if reach > 2 else [0.7, 1, 1.4]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.axhline(1, color=style.DATA, linewidth=0.6)
    for cut, share in tails:
        span, after = [cut.nominal / 1.6, cut.nominal * 1.6], share.ratios.after
        axes.fill_between(span, *np.maximum(share.limits, 0.01), color=style.GREY, linewidth=0)
        spread = share.spread / share.rarer.data
        axes.fill_between(span, *np.maximum([after - spread, after + spread], 0.01), **style.MAP)
        shown = np.clip(share.ratios[:2], 1.08 / reach, reach / 1.08)  # arrows mark the others
        colours = style.BEFORE, style.AFTER if share.passed else style.ALARM
        for ratio, place, colour, mark in zip(share.ratios, shown, colours, "_o", strict=False):
            marker = "^" if ratio > place else "v" if ratio < place else mark
            axes.plot(cut.nominal, place, marker, color=colour, markersize=4 + 5 * (marker == "_"))
        axes.vlines(cut.nominal, max(after - share.noise, 0.01), after + share.noise, colours[1])
