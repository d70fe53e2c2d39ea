"""Draw a column's histograms, above their ratios to the data."""

from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyqmap._validation.checks.measures.axis import HistogramAxis
from pyqmap._validation.checks.measures.histogram import Histogram
from pyqmap._validation.checks.measures.labels import distinct_numbers
from pyqmap._validation.report.figures import style
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers


def distribution_figure(
    name: str, histogram: Histogram, labels: BeforeAfterData[str] = style.CORRECTION
) -> Figure:
    """The underflow, the overflow and the axis's points stand in a side panel, if not empty."""
    axis = histogram.axis
    shares = histogram.contents.map(lambda contents: np.array(contents.shares()))
    overflow, replicas = len(axis.edges), histogram.replicas
    spread = np.std(replicas, axis=0, ddof=1) if len(replicas) > 1 else None
    aside = _side_panel_labels(axis, shares)
    figure = Figure(figsize=(5.6, 4.3), layout="constrained")
    widths = [8 - len(aside) / 2, 0.95 * len(aside)] if aside else [1]
    grid = figure.subplots(
        2, len(widths), sharex="col", squeeze=False, height_ratios=[5, 2], width_ratios=widths
    )
    top, bottom = grid[:, 0]
    inside = shares.map(lambda share: share[:, 1:overflow])
    span = _histograms(
        top, bottom, inside, axis.edges, None if spread is None else spread[1:overflow]
    )
    top.set(ylabel="Share of events in a bin", xscale="log" if axis.logarithmic else "linear")
    bottom.set(ylabel="Ratio to data", xlim=axis.edges[[0, -1]], ylim=(1 - span, 1 + span))
    filled = inside.data[0][inside.data[0] > 0]
    if len(filled) > 5 and filled.max() > 30 * np.median(filled):
        top.set_yscale("log")
        top.set_ylim(max(filled.min() / 3, filled.max() / 1e5), None)
    top.yaxis.set_major_formatter(style.percent)
    if axis.ticks:
        style.label_ticks(bottom, axis.edges[:-1] + 0.5, axis.ticks)
    elif not axis.logarithmic:
        whole = bool(np.allclose(axis.edges % 1, 0.5))
        bottom.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole))
    bottom.set_xlabel(style.name(name, 50), parse_math=False)
    if aside:
        top, bottom = grid[:, 1]
        apart = shares.map(lambda share: share[:, list(aside)])
        own = None if spread is None else spread[list(aside)]
        span = _histograms(top, bottom, apart, np.arange(len(aside) + 1.0), own)
        bottom.set_xticks(np.arange(len(aside)) + 0.5, list(aside.values()), size=7.5)
        bottom.set(xlim=(0, len(aside)), ylim=(1 - span, 1 + span))
        top.yaxis.set_major_formatter(style.percent)
    style.legend(figure, labels, bool(replicas))
    return figure


def _side_panel_labels(axis: HistogramAxis, shares: BeforeAfterData[Numbers]) -> dict[int, str]:
    """By bin, the label of each point, the underflow and the overflow, unless it is empty."""
    overflow = len(axis.edges)
    labels = {overflow + 1 + index: f"at\n{point:.4g}" for index, point in enumerate(axis.points)}
    low, high = (end if len(end) <= 7 else "axis" for end in distinct_numbers(axis.edges[[0, -1]]))
    labels |= {0: f"below\n{low}", overflow: f"above\n{high}"}
    if axis.ticks:
        labels[overflow] = "other\nlabels"
    largest = np.abs([share for share, _ in shares]).max(axis=0)
    return {index: label for index, label in labels.items() if largest[index] > 1e-6}


def _histograms(
    top: Axes,
    bottom: Axes,
    shares: BeforeAfterData[Numbers],
    edges: Numbers,
    spread: Numbers | None,
) -> float:
    """Draw each sample's `(2, bins)` shares and errors in `top`, and their ratios in `bottom`.

    Returns how far from 1 the ratios' axis should reach.
    """
    data, data_error = shares.data
    divisor = np.where(data > 0, data, np.nan)
    centres = (edges[:-1] + edges[1:]) / 2
    bottom.stairs(
        np.nan_to_num(1 + data_error / divisor, nan=1),
        edges,
        baseline=np.nan_to_num(1 - data_error / divisor, nan=1),
        fill=True,
        color=style.GREY,
    )
    if spread is not None:
        low, high = (
            np.nan_to_num((shares.after[0] + s * spread) / divisor, nan=1) for s in (-1, 1)
        )
        bottom.stairs(high, edges, baseline=low, fill=True, **style.MAP)
    bottom.axhline(1, color=style.DATA, linewidth=0.6)
    for (share, error), line in zip(shares[:2], style.LINES, strict=True):
        mplhep.histplot(share, edges, yerr=error, ax=top, flow="none", edges=False, **line)
        marks: dict[str, Any] = style.POINTS | {"color": line["color"], "markersize": 2.5}
        bottom.errorbar(centres, share / divisor, error / divisor, **marks)
    mplhep.histplot(
        data, edges, yerr=data_error, ax=top, flow="none", histtype="errorbar", **style.POINTS
    )
    top.set_ylim(0, 1.08 * max(np.max(share + error) for share, error in shares) or 1)
    # The axis shows most of the ratios in well filled bins, those after the correction above all.
    ratios = np.abs([share / divisor - 1 for share, _ in shares[:2]])[:, data > 3 * data_error]
    before, after = 1.5 * np.quantile(ratios, 0.85, axis=1) if ratios.size else (1, 1)
    span = float(np.clip(max(min(before, 0.5), after), 0.1, 1))
    for (share, _), line in zip(shares[:2], style.LINES, strict=True):
        for sign, marker in (1, "^"), (-1, "v"):  # arrows stand for ratios off the scale
            off = centres[sign * (share / divisor - 1) > span]
            ends = np.full(len(off), 1 + sign * 0.93 * span)
            bottom.plot(off, ends, marker, color=line["color"], markersize=3.5)
    return span
