"""``pyqmap closure``."""

import json
from argparse import Namespace
from pathlib import Path

import pyqmap
from pyqmap._cli import checking, paths, replicas
from pyqmap._cli.blocks import BlockReader
from pyqmap._cli.inputs import Definitions
from pyqmap._cli.job import SIDES, job_of
from pyqmap._cli.samples import Side
from pyqmap._cli.summary import say_closure
from pyqmap._extras import require_extra


def run(options: Namespace) -> int:
    output = options.output or (None if options.json else Path("report.html"))
    qmap = pyqmap.load(options.map)
    job, definitions = job_of(options, qmap.inputs), Definitions.of_map(qmap, {})
    varied = replicas.load(options.map, qmap) if options.replicas else {}
    functions = checking.functions_of(
        job, [target.name for target in qmap.targets], definitions.remembered
    )
    sides = [Side(BlockReader(job, name, definitions, functions)) for name in SIDES]
    if output:
        require_extra("plot", "the report")
        files = paths.local(location for side in sides for location in side.locations)
        inputs = [options.map, *varied, *files, *filter(None, [options.job])]
        paths.check_output(output, inputs, options.force)

    for side in sides:
        side.scan()
    report = checking.check(options.map, qmap, list(varied.values()), job, functions, sides)
    if output:
        checking.save(report, output, options.force)
    if options.json:
        print(json.dumps(report.metrics, indent=2))
    elif output:
        say_closure(report, output)
    return 0
