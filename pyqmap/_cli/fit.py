"""``pyqmap fit``."""

from argparse import Namespace
from collections.abc import Sequence

from pyqmap._cli.job_flags import job_to_fit
from pyqmap._cli.messages import say
from pyqmap._cli.summary import say_closure, say_targets
from pyqmap._jobs.fitting.fit import fit_to_files
from pyqmap._map import QuantileMap


def run(options: Namespace) -> int:
    job = job_to_fit(options)

    def say_map(qmap: QuantileMap, rows: Sequence[int]) -> None:
        line = f"{job.output}: fitted to {rows[0]:,} simulated and {rows[1]:,} data rows"
        say(f"{line}, with {job.replicas} replicas" if job.replicas else line)
        say_targets(qmap)

    if checked := fit_to_files(job, [options.job] if options.job else [], say_map):
        say()
        say_closure(*checked)
    return 0
