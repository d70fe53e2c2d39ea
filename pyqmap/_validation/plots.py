"""Draw the findings. Nothing here touches pyplot or the user's settings."""

import math
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pyqmap._validation import style
from pyqmap._validation.findings import Findings, Profile, Quantity, TargetFindings
from pyqmap._validation.statistics import Floats, Three
from pyqmap._validation.tail_plots import tail_figure
from pyqmap._validation.text import distinct_numbers

_PANELS_IN_A_ROW = 3


def draw(findings: Findings) -> dict[str, Figure]:
    figures = {}
    with style.applied():
        for target in findings.targets:
            figures[f"distribution/{target.name}"] = _distribution(target, style.CORRECTION)
            if target.profiles:
                figures[f"profiles/{target.name}"] = _profiles(target)
            figures[f"flatness/{target.name}"] = _flatness(target, findings.alphas)
            figures[f"correction/{target.name}"] = _correction(target)
        if len(findings.inputs) > 1:
            figures["correlations"] = _correlations(findings)
        for derived in findings.derived:
            figures[f"distribution/{derived.name}"] = _distribution(derived, style.CORRECTION)
        for quantity in findings.quantities:
            if quantity.all_tails:
                figures[f"tails/{quantity.name}"] = tail_figure(quantity)
        for control in findings.controls:
            figures[f"distribution/{control.name}"] = _distribution(control, style.REWEIGHTING)
    return figures


def as_svg(figure: Figure) -> bytes:
    file = BytesIO()
    with style.applied():
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return file.getvalue()


def _distribution(quantity: Quantity, names: Three[str]) -> Figure:
    """Histograms over their ratio to the data. What lies off the axis stands in a side panel."""
    axis = quantity.histogram.axis
    shares = Three(*(np.array(sums.shares()) for sums in quantity.histogram.sums))
    low, high = (end if len(end) <= 7 else "axis" for end in distinct_numbers(axis.edges[[0, -1]]))
    overflow, replicas = len(axis.edges), quantity.histogram.replicas
    spread = np.std(replicas, axis=0, ddof=1) if len(replicas) > 1 else None
    aside = {overflow + 1 + index: f"at\n{point:.4g}" for index, point in enumerate(axis.points)}
    aside |= {0: f"below\n{low}", overflow: f"above\n{high}"}
    aside = {i: text for i, text in aside.items() if max(abs(s[0, i]) for s in shares) > 1e-6}
    figure = Figure(figsize=(5.6, 4.3), layout="constrained")
    widths = [8 - len(aside) / 2, 0.95 * len(aside)] if aside else [1]
    grid = figure.subplots(
        2, len(widths), sharex="col", squeeze=False, height_ratios=[5, 2], width_ratios=widths
    )
    top, bottom = grid[:, 0]
    inside = Three(*(share[:, 1:overflow] for share in shares))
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
    if not axis.logarithmic:
        whole = bool(np.allclose(axis.edges % 1, 0.5))
        bottom.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole))
    bottom.set_xlabel(style.name(quantity.name, 50), parse_math=False)
    if aside:
        top, bottom = grid[:, 1]
        apart = Three(*(share[:, list(aside)] for share in shares))
        own = None if spread is None else spread[list(aside)]
        span = _histograms(top, bottom, apart, np.arange(len(aside) + 1.0), own)
        bottom.set_xticks(np.arange(len(aside)) + 0.5, list(aside.values()), size=7.5)
        bottom.set(xlim=(0, len(aside)), ylim=(1 - span, 1 + span))
        top.yaxis.set_major_formatter(style.percent)
    style.legend(figure, names, bool(replicas))
    return figure


def _histograms(
    top: Axes, bottom: Axes, shares: Three[Floats], edges: Floats, spread: Floats | None
) -> float:
    """Draw (share, error) pairs. Returns how far from 1 the ratio's axis should reach."""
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
    ratios = np.abs([share / divisor - 1 for share, _ in shares[:2]])[:, data > 3 * data_error]
    before, after = 1.5 * np.quantile(ratios, 0.85, axis=1) if ratios.size else (1, 1)
    span = float(np.clip(max(min(before, 0.5), after), 0.1, 1))
    for (share, _), line in zip(shares[:2], style.LINES, strict=True):
        for sign, marker in (1, "^"), (-1, "v"):  # arrows stand for ratios off the scale
            off = centres[sign * (share / divisor - 1) > span]
            ends = np.full(len(off), 1 + sign * 0.93 * span)
            bottom.plot(off, ends, marker, color=line["color"], markersize=3.5)
    return span


def _profiles(target: TargetFindings) -> Figure:
    """For each condition: the quantiles, the share of any atom, and the checks of the slices."""
    columns = min(len(target.profiles), _PANELS_IN_A_ROW if len(target.profiles) != 4 else 2)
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
        places = _places(lower[-1], profile.centres)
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
        _slice_checks(lower[-1], places, profile)
        lower[-1].set_xlabel(style.name(profile.condition, 36), parse_math=False)
        if column == 0:
            top.set_ylabel(style.name(target.name, 24), parse_math=False)
            lower[-1].set_ylabel("KS")
            if target.atoms:
                only = f"At {target.atoms[0]:g}"
                lower[0].set_ylabel(only if len(target.atoms) == 1 else "On atoms")
    style.legend(figure, style.CORRECTION)
    return figure


def _slice_checks(axes: Axes, places: Floats, profile: Profile) -> None:
    before, after, _, limit = np.array([check or [np.nan] * 4 for check in profile.checks]).T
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
    axes.plot(places[after > limit], after[after > limit], "o", color=style.ALARM, markersize=5)
    # A square-root scale shows the limit however bad the simulation was before.
    top = 1.2 * np.nanmax([*before, *after, *limit, 0.1])
    axes.set_yscale("function", functions=(_root, np.square))
    axes.set_yticks(ticks := [0, 0.1, 0.5] if top > 0.5 else [0, 0.02, 0.1], map(str, ticks))
    axes.set_ylim(0, top)


def _root(values: Floats) -> Floats:
    return np.sqrt(np.abs(values))


def _places(axes: Axes, centres: Floats) -> Floats:
    """Where slices go on an axis: at their centres, unless a sentinel or a tail crowds them."""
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


def _flatness(target: TargetFindings, alphas: Sequence[float]) -> Figure:
    figure = Figure(figsize=(5.6, 2.8), layout="constrained")
    axes = figure.subplots()
    edges = np.array([0, *alphas, 1])
    axes.axhline(1, color=style.DATA, linewidth=0.6)
    sim, data = (
        np.array(target.flatness[s].sums.shares()) / np.diff(edges) for s in ("sim", "data")
    )
    mplhep.histplot(sim[0], edges, yerr=sim[1], ax=axes, flow="none", edges=False, **style.LINES[0])
    mplhep.histplot(
        data[0], edges, yerr=data[1], ax=axes, flow="none", histtype="errorbar", **style.POINTS
    )
    reach = max(0.2, 1.1 * max(np.max(abs(density - 1) + error) for density, error in (sim, data)))
    axes.set(xlim=(0, 1), ylim=(max(1 - reach, 0), 1 + reach), ylabel="Density")
    axes.set_xlabel(style.name(f"Fitted CDF of {target.name}", 50), parse_math=False)
    handles = [Line2D([], [], **style.LINES[0]), Line2D([], [], **style.POINTS)]
    figure.legend(handles, ["Simulation", "Data"], loc="outside upper center", ncols=2)
    return figure


def _correction(target: TargetFindings) -> Figure:
    figure = Figure(figsize=(5.6, 2.8), layout="constrained")
    axes = figure.subplots()
    places = _places(axes, target.shifts.centres)
    low, median, high = target.shifts.bands.T
    axes.axhline(0, color=style.DATA, linewidth=0.6)
    axes.fill_between(places, low, high, label="Central 68%", **style.BAND)
    axes.plot(places, median, marker="o", markersize=2.5, label="Median", **style.LINES[1])
    axes.set_ylabel("Corrected minus original")
    axes.set_xlabel(style.name(f"{target.name} before the correction", 50), parse_math=False)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _correlations(findings: Findings) -> Figure:
    matrices = findings.correlation_differences
    n_targets, n_inputs = matrices[0].shape
    names = [style.name(name, 20) for name in findings.inputs]
    beside = n_inputs <= 7
    width, height = (
        2 + 0.55 * n_inputs,
        1.2 + 0.45 * n_targets + 0.035 * min(max(map(len, names)), 30),
    )
    size = (2 * width, height) if beside else (width, 2 * height)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(*((1, 2) if beside else (2, 1)))
    reach = max(0.1, float(np.abs(matrices).max()))
    # Each pair appears once, in the row of its later member.
    shown = np.tri(n_targets, n_inputs, n_inputs - n_targets - 1, dtype=bool)[:, :-1]
    for axes, matrix, title in zip(panels, matrices, style.CORRECTION[:2], strict=True):
        cells = np.where(shown, matrix[:, :-1], np.nan)
        axes.imshow(cells, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        for row, column in np.argwhere(shown):
            value = cells[row, column]
            colour = "white" if abs(value) > 0.6 * reach else style.DATA
            axes.text(column, row, f"{value:+.3f}", ha="center", va="center", c=colour, size=8.5)
        slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(n_inputs - 1), names[:-1], parse_math=False, **slanted)
        axes.set_yticks(range(n_targets), names[-n_targets:], parse_math=False)
        axes.set_title(f"{title} minus data", size=10)
        axes.spines[:].set_visible(False)
    return figure
