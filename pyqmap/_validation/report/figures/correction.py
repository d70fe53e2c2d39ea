"""Draw how far a target moves, against its original value."""

from matplotlib.figure import Figure

from pyqmap._validation.checks.measures.shifts import Shifts
from pyqmap._validation.report.figures import style


def correction_figure(name: str, shifts: Shifts) -> Figure:
    figure = Figure(figsize=(5.6, 2.8), layout="constrained")
    axes = figure.subplots()
    places = style.slice_places(axes, shifts.centres)
    low, median, high = shifts.bands.T
    axes.axhline(0, color=style.DATA, linewidth=0.6)
    axes.fill_between(places, low, high, label="Central 68%", **style.BAND)
    axes.plot(places, median, marker="o", markersize=2.5, label="Median", **style.LINES[1])
    axes.set_ylabel("Corrected minus original")
    axes.set_xlabel(style.name(f"{name} before the correction", 50), parse_math=False)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
