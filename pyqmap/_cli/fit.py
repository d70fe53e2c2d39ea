"""``pyqmap fit``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import pyqmap
from pyqmap._cli import messages, paths
from pyqmap._cli.arguments import assignments
from pyqmap._cli.files import Wanted
from pyqmap._cli.files.sample import read_sample
from pyqmap._cli.summary import say_closure, say_targets
from pyqmap._extras import require_extra

_DEFAULT_SHARE = 0.2
_WORDS = {"auto": "auto", "none": None}


def run(options: Namespace) -> int:
    targets = _targets(options)
    if options.learner == "sqr":
        require_extra("torch", "--learner sqr")
    if not 0 <= options.seed < 2**63:
        raise ValueError(f"--seed is {options.seed}; use a whole number from 0 to 2**63 - 1")
    sim_files, data_files = paths.expand(options.sim), paths.expand(options.data)
    inputs = [location.path for location in sim_files + data_files]
    if options.output.suffix.lower() in paths.SUFFIXES:
        paths.protect_inputs([options.output], inputs)
        raise ValueError(f"{options.output} is named like a table; end a map's name in .qmap")
    paths.check_output(options.output, inputs, options.force)
    share, report_path = _hold_out(options, inputs)

    sim = read_sample(sim_files, _wanted(options, options.sim_weight))
    data = read_sample(data_files, _wanted(options, options.data_weight))
    rng = np.random.default_rng(options.seed)
    sim, sim_held = _split(sim, options.sim, share, rng)
    data, data_held = _split(data, options.data, share, rng)
    weights = {"sim_weight": options.sim_weight, "data_weight": options.data_weight}
    qmap = pyqmap.fit(
        sim,
        data,
        x=options.x,
        y=targets,
        learner=pyqmap.SQR() if options.learner == "sqr" else pyqmap.Trees(),
        seed=options.seed,
        **weights,
    )
    qmap.save(options.output)
    messages.say(f"{options.output}: fitted to {len(sim):,} simulated and {len(data):,} data rows")
    say_targets(qmap)

    if report_path:
        report = pyqmap.closure(qmap, sim_held, data_held, key=np.arange(len(sim_held)), **weights)
        report.save(report_path)
        messages.say()
        say_closure(report, report_path)
    return 0


def _targets(options: Namespace) -> list[pyqmap.Target]:
    settings: dict[str, dict[str, Any]] = {name: {} for name in options.y}
    for setting in ("bounds", "atom", "step"):
        given = assignments(f"--{setting}", getattr(options, setting), options.y)
        for name, text in given.items():
            settings[name]["atoms" if setting == "atom" else setting] = _setting(
                setting, name, text
            )
    return [pyqmap.Target(name, **settings[name]) for name in options.y]


def _setting(setting: str, name: str, text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        if setting != "bounds":
            return float(text) if setting == "step" else list(map(float, text.split(",")))
        low, high = (None if end.lower() in ("", "none") else float(end) for end in text.split(":"))
    except ValueError:
        form = "LOW:HIGH, such as 0:1 or 0:" if setting == "bounds" else "a number"
        raise ValueError(f"--{setting} gives {name!r} {text!r}; use {form}, or none") from None
    return low, high


def _hold_out(options: Namespace, inputs: list[Path]) -> tuple[float, Path | None]:
    """The share of rows to hold out, and where the report on them goes."""
    if options.hold_out is None and options.report is None:
        return 0, None
    share = _DEFAULT_SHARE if options.hold_out is None else options.hold_out
    if not 0 < share < 1:
        raise ValueError(f"--hold-out is {share:g}; use a share between 0 and 1, such as 0.2")
    require_extra("plot", "the report")
    path = options.report or options.output.with_suffix(".html")
    if path.resolve() == options.output.resolve():
        raise ValueError(f"the map and the report would both be {path}; give another --report")
    paths.check_output(path, inputs, options.force)
    return share, path


def _wanted(options: Namespace, weight: str | None) -> Wanted:
    return Wanted(options.x + options.y + ([] if weight is None else [weight]))


def _split(
    table: pa.Table, name: str, share: float, rng: np.random.Generator
) -> tuple[pa.Table, pa.Table]:
    """The rows to fit and those held out. The objects of an event stay together."""
    if not share:
        return table, table[:0]
    from pyqmap._usable import MIN_ROWS

    count = round(share * len(table))
    if count < MIN_ROWS:
        raise ValueError(
            f"a share of {share:g} holds out {count} of the {len(table):,} rows of {name}; "
            f"a report needs at least {MIN_ROWS}"
        )
    held = rng.permutation(len(table)) < count
    return table.filter(~held), table.filter(held)
