"""``pyqmap closure``."""

import json
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap._cli import paths
from pyqmap._cli.arguments import input_columns
from pyqmap._cli.files import Wanted
from pyqmap._cli.files.sample import read_sample
from pyqmap._cli.summary import say_closure
from pyqmap._extras import require_extra


def run(options: Namespace) -> int:
    output = options.output or (None if options.json else Path("report.html"))
    qmap = pyqmap.load(options.map)
    columns = input_columns(options.column, qmap.inputs)
    sim_files, data_files = paths.expand(options.sim), paths.expand(options.data)
    if output:
        require_extra("plot", "the report")
        inputs = [options.map, *(location.path for location in sim_files + data_files)]
        paths.check_output(output, inputs, options.force)

    sim, sim_weight, key = _read(sim_files, columns, options.sim_weight, options.key)
    data, data_weight, _ = _read(data_files, columns, options.data_weight, [])
    report = pyqmap.closure(
        qmap, sim, data, sim_weight=sim_weight, data_weight=data_weight, key=key or None
    )
    if output:
        report.save(output)
    if options.json:
        print(json.dumps(report.metrics, indent=2))
    elif output:
        say_closure(report, output)
    return 0


def _read(
    files: Sequence[paths.Location], columns: Mapping[str, str], weight: str | None, keys: list[str]
) -> tuple[dict[str, Any], Any, list[Any]]:
    """The inputs under the map's names, the weights and the keys."""
    numbers = [*columns.values(), *([] if weight is None else [weight])]
    table = read_sample(files, Wanted(numbers, keys))
    inputs = {name: table[column] for name, column in columns.items()}
    return inputs, None if weight is None else table[weight], [table[name] for name in keys]
