"""Draw the differences in rank correlation from the data, before and after the correction."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pyqmap._validation.checks.correlations import CorrelationsCheck
from pyqmap._validation.report.figures import style


def correlation_figure(correlations: CorrelationsCheck) -> Figure:
    matrices = correlations.before, correlations.after
    n_targets, n_inputs = matrices[0].shape
    names = [style.name(name, 20) for name in correlations.inputs]
    beside = n_inputs <= 7
    width = 2 + 0.55 * n_inputs
    height = 1.2 + 0.45 * n_targets + 0.035 * min(max(map(len, names)), 30)
    size = (2 * width, height) if beside else (width, 2 * height)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, 2) if beside else figure.subplots(2, 1)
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
