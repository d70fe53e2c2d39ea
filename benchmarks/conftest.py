"""Time engines side by side, and end the run with tables of ratios."""

import json
import time

import pytest
import report
from machine import cpu_name
from workloads import CACHE

import pyqmap

_ROWS = []


@pytest.fixture
def measure(benchmark):
    """Time one row of a table. `engines` is `{name: (function, the events it does the work of)}`.

    A machine's speed drifts, so every round runs each engine once, and ratios are taken within a
    round. pytest-benchmark's own statistics are those of the fastest backend.
    """

    def run(table, row, engines, rounds=5):
        costs, fastest = {engine: [] for engine in engines}, pyqmap.backends()[0]

        def timed(engine):
            (function, events), start = engines[engine], time.perf_counter()
            function()
            costs[engine].append(1e9 * (time.perf_counter() - start) / events)

        def others():  # the rivals come first in `engines`, and so run just before the fastest
            for engine in reversed(engines):
                if engine != fastest:
                    timed(engine)

        benchmark.group = table
        benchmark.pedantic(lambda: timed(fastest), setup=others, rounds=rounds)
        _ROWS.append({"table": table, "row": row, "ns": costs})

    return run


def pytest_terminal_summary(terminalreporter):
    if _ROWS:
        (CACHE / "costs.json").write_text(json.dumps(_ROWS, indent=1))
        terminalreporter.write_line(cpu_name())
        terminalreporter.write_line(report.tables(_ROWS))
        for row in _ROWS:
            if (row["table"], row["row"]) == ("workloads", "standard"):
                report.chart(row["ns"], CACHE / "speed.png")
