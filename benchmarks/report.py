"""Tables and the chart, from the costs that the speed benchmarks record."""

import numpy as np
from matplotlib.figure import Figure

_RIVALS = "LightGBM", "lleaves", "torch", "NumPy"


def tables(rows):
    """Markdown. A cell has ns for an event, and how many times faster that is than each rival."""
    lines, spreads = [], []
    for table in dict.fromkeys(row["table"] for row in rows):
        own = {row["row"]: row["ns"] for row in rows if row["table"] == table}
        engines = list(next(iter(own.values())))
        lines += ["", f"| {table} | {' | '.join(engines)} |", "|---" + "|--:" * len(engines) + "|"]
        for name, costs in own.items():
            lines.append(f"| {name} | {' | '.join(_cell(costs, e) for e in engines)} |")
            ratios = np.divide(costs[engines[0]], [costs[e] for e in engines[1:]])
            spreads += list(np.median(abs(ratios.T / np.median(ratios, axis=1) - 1), axis=0))
    typical, worst = np.median(spreads), max(spreads)
    summary = f"A round's ratio strays from the median by {typical:.0%}, or {worst:.0%} at worst."
    return "\n".join([*lines, "", summary])


def _ratio(costs, rival, engine):
    return np.median(np.divide(costs[rival], costs[engine]))


def _cell(costs, engine):
    rivals = [] if engine in _RIVALS else [rival for rival in _RIVALS if rival in costs]
    ratios = [_ratio(costs, rival, engine) for rival in rivals]
    texts = ", ".join(f"{ratio:.{int(ratio < 10)}f}×" for ratio in ratios)
    return f"{np.median(costs[engine]):,.0f}" + (f" ({texts})" if texts else "")


def chart(costs, path):
    ratios = {engine: _ratio(costs, "LightGBM", engine) for engine in costs}
    engines = sorted(ratios, key=ratios.get)
    is_ours = [engine not in _RIVALS for engine in engines]
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"pyqmap {e}" if ours else e for e, ours in zip(engines, is_ours, strict=True)],
        [ratios[engine] for engine in engines],
        color=["#1f6fb2" if ours else "#999999" for ours in is_ours],
    )
    axes.bar_label(bars, [f"{ratios[e]:.0f}×" for e in engines], padding=3)
    axes.set_xlabel("speed, LightGBM = 1 (one thread, 42 Boosters of 100 trees)")
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
