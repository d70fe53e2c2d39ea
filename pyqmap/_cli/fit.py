"""``pyqmap fit``."""

from argparse import Namespace
from collections.abc import Sequence

from pyqmap._cli.job_flags import job_to_fit
from pyqmap._cli.messages import say
from pyqmap._cli.summary import say_report, say_targets, strict_status
from pyqmap._jobs.fitting.fit import fit_to_files
from pyqmap._map import QuantileMap


def run(options: Namespace) -> int:
    job = job_to_fit(options)
    if options.strict and job.hold_out is None and job.report is None:
        raise ValueError("--strict needs a report to judge; add --hold-out 0.2")

    def say_map(qmap: QuantileMap, rows: Sequence[int]) -> None:
        line = f"{job.output}: fitted to {rows[0]:,} simulated and {rows[1]:,} data rows"
        say(f"{line}, with {job.replicas} replicas" if job.replicas else line)
        say(f"Variations: {', '.join(qmap.variations)}")
        say_targets(qmap)

    checked = fit_to_files(job, [options.job] if options.job else [], say_map)
    if checked is None:
        return 0
    report, path = checked
    say()
    say_report(report, path)
    return strict_status(report.metrics) if options.strict else 0
