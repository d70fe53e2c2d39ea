"""Tables and the chart, from the costs that the speed benchmarks record."""

from matplotlib.figure import Figure

# The engines that each table is compared with, and where they were measured if not in its own row.
_RIVALS = {
    "workloads": (["LightGBM", "lleaves"], None),
    "batch sizes": (["LightGBM"], ("workloads", "standard")),
    "single events": (["LightGBM"], ("workloads", "standard")),
    "networks": (["torch"], None),
    "match": (["NumPy"], None),
}


def _rows(costs):
    """{(table, row): {engine: ns}}"""
    rows = {}
    for cost in costs:
        rows.setdefault((cost["table"], cost["row"]), {})[cost["engine"]] = cost["ns"]
    return rows


def tables(costs):
    """Markdown. A cell has ns for an event, and how many times faster that is than each rival."""
    rows, lines = _rows(costs), []
    for table, (rivals, elsewhere) in _RIVALS.items():
        own = {row: cells for (name, row), cells in rows.items() if name == table}
        engines = list(dict.fromkeys(engine for cells in own.values() for engine in cells))
        lines += ["", f"| {table} | {' | '.join(engines)} |", "|---" + "|--:" * len(engines) + "|"]
        for row, cells in own.items():
            beside = rows.get(elsewhere, cells)
            against = [beside[rival] for rival in rivals if rival in beside]
            texts = [_cell(cells.get(e), [] if e in rivals else against) for e in engines]
            lines.append(f"| {row} | {' | '.join(texts)} |")
    spreads = sorted(cost["median"] / cost["ns"] - 1 for cost in costs)
    typical, worst = spreads[len(spreads) // 2], spreads[-1]
    lines += [
        "",
        f"A median round took {typical:.0%} longer than the best, and at most {worst:.0%}.",
    ]
    return "\n".join(lines)


def _cell(ns, against):
    if ns is None:
        return ""
    ratios = [f"{rival / ns:.{int(rival < 10 * ns)}f}×" for rival in against]
    return f"{ns:,.0f}" + (f" ({', '.join(ratios)})" if ratios else "")


def chart(costs, path):
    cells = _rows(costs).get(("workloads", "standard"), {})
    if "LightGBM" not in cells:
        return
    engines = sorted(cells, key=cells.get, reverse=True)
    is_ours = [engine not in _RIVALS["workloads"][0] for engine in engines]
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"pyqmap {e}" if ours else e for e, ours in zip(engines, is_ours, strict=True)],
        [1e3 / cells[engine] for engine in engines],
        color=["#1f6fb2" if ours else "#999999" for ours in is_ours],
    )
    axes.bar_label(bars, [f"{cells['LightGBM'] / cells[e]:.0f}×" for e in engines], padding=3)
    axes.set_xlabel("million events a second, on one thread (42 Boosters of 100 trees)")
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
