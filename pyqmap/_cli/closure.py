"""``pyqmap closure``."""

import json
from argparse import Namespace
from pathlib import Path

import pyqmap
from pyqmap._cli import checking, job_file, paths, replicas
from pyqmap._cli.job import SIDES, job_of
from pyqmap._cli.samples import Side
from pyqmap._cli.summary import say_closure
from pyqmap._extras import require_extra


def run(options: Namespace) -> int:
    output = options.output or (None if options.json else Path("report.html"))
    qmap = pyqmap.load(options.map)
    job, remembered = job_of(options, qmap.inputs), job_file.of_map(qmap).get("column", {})
    varied = replicas.load(options.map, qmap) if options.replicas else {}
    functions = checking.functions_of(job, [target.name for target in qmap.targets], remembered)
    sides = [Side(job, name, qmap.inputs, functions, remembered) for name in SIDES]
    if output:
        require_extra("plot", "the report")
        files = paths.local(location for side in sides for location in side.locations)
        inputs = [options.map, *varied, *files, *filter(None, [options.job])]
        paths.check_output(output, inputs, options.force)

    sim, data = (side.read() for side in sides)
    report = checking.check(qmap, list(varied.values()), functions, sim, data)
    checking.describe(report, options.map, qmap, job, sides, [side.n_events for side in sides])
    if output:
        checking.save(report, output, options.force)
    if options.json:
        print(json.dumps(report.metrics, indent=2))
    elif output:
        say_closure(report, output)
    return 0
