"""Record each benchmark's cost for one event, and end the run with tables of ratios."""

import json

import pytest
import report
from workloads import CACHE

_COSTS = []


@pytest.fixture
def measure(benchmark):
    """Time `function`, which does the work of `events` events, as one cell of a table."""

    def run(table, row, engine, events, function, rounds=7):
        benchmark.group = f"{table}: {row}"
        benchmark.pedantic(function, rounds=rounds, warmup_rounds=1)
        stats = benchmark.stats.stats
        best, median = (1e9 * seconds / events for seconds in (stats.min, stats.median))
        _COSTS.append({"table": table, "row": row, "engine": engine, "ns": best, "median": median})

    return run


def pytest_terminal_summary(terminalreporter):
    if _COSTS:
        (CACHE / "costs.json").write_text(json.dumps(_COSTS, indent=1))
        terminalreporter.write_line(report.tables(_COSTS))
        report.chart(_COSTS, CACHE / "speed.png")
