"""Draw each sample's levels in its own side's fitted CDF."""

import mplhep
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pyqmap._validation.checks.columns import ComparedTarget
from pyqmap._validation.report.figures import style


def flatness_figure(target: ComparedTarget) -> Figure:
    figure = Figure(figsize=(5.6, 2.8), layout="constrained")
    axes = figure.subplots()
    edges = np.array([0, *target.alphas, 1])
    axes.axhline(1, color=style.DATA, linewidth=0.6)
    sim, data = (
        np.array(target.flatness[s].contents.shares()) / np.diff(edges) for s in ("sim", "data")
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
