"""``pyqmap closure``."""

import json
from argparse import Namespace
from pathlib import Path

from pyqmap._cli.job_flags import job_to_check
from pyqmap._cli.summary import say_report, strict_status
from pyqmap._jobs.fitting.checking import check_files
from pyqmap._jobs.values import OUTPUT
from pyqmap._map import load


def run(options: Namespace) -> int:
    output = None if options.json else Path("report.html")
    if options.output is not None:
        output = OUTPUT.check(options.output, "--output")
    qmap = load(options.map)
    job = job_to_check(options, qmap)
    job_file = [options.job] if options.job else []
    report = check_files(qmap, options.map, job, options.replicas, output, job_file)
    if options.json:
        print(json.dumps(report.metrics, indent=2))
    else:
        say_report(report, output)
    return strict_status(report.metrics) if options.strict else 0
