"""Maps and reports, in a few lines of text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyqmap._cli.messages import CLOSURE_FAILED, say, say_table
from pyqmap._map import QuantileMap


def say_targets(qmap: QuantileMap) -> None:
    """The settings are written as ``pyqmap fit`` takes them."""
    rows = [
        [
            t.name,
            _setting(t.bounds),
            ",".join(map(_setting, t.atoms or ())) or "none",
            _setting(t.step),
            _setting(t.period),
            t.relative_to or "none",
        ]
        for t in qmap.targets
    ]
    say_table([["target", "bounds", "atom", "step", "period", "relative-to"], *rows])


def say_report(report: object, path: Path | None) -> None:
    for line in str(report).split("\n"):
        say(line)
    if path:
        say(f"Report: {path}")


def strict_status(metrics: Mapping[str, Any]) -> int:
    """The exit status that ``--strict`` gives for a closure report."""
    return CLOSURE_FAILED if metrics["verdict"] == "fail" else 0


def _setting(value: Any) -> str:
    if isinstance(value, tuple):
        return ":".join("" if end is None else _setting(end) for end in value)
    return "none" if value is None else repr(float(value)).removesuffix(".0")
