"""``pyqmap demo``: the whole procedure on generated samples."""

import shlex
from argparse import Namespace
from pathlib import Path

import pyqmap
from pyqmap._cli.messages import say
from pyqmap._cli.summary import say_report
from pyqmap._demo import steps
from pyqmap._demo.photons import CONTROLS, TARGETS
from pyqmap._extras import has_extra
from pyqmap._threads import resolve_threads


def run(options: Namespace) -> int:
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    map_path = folder / "demo.qmap"

    say(f"Fitting {' and '.join(TARGETS)} against {', '.join(CONTROLS)}, on generated photons")
    qmap, seconds = steps.timed_fit()
    say(f"  {steps.TRAINING_EVENTS:,} events a side in {seconds:.1f} s")
    qmap.save(map_path)

    say(f"Mapping {steps.MAPPED_EVENTS:,} new events")
    seconds = steps.seconds_to_map(qmap)
    say(
        f"  {seconds:.2f} s: {steps.MAPPED_EVENTS / seconds / 1e6:.1f} million events a second "
        f"({pyqmap.backends()[0]}, threads: {resolve_threads(None)})"
    )

    say()
    if has_extra("files"):
        _leave_files(folder, map_path)
    else:
        say(f"The map is {map_path}. For sample files: pip install 'pyqmap[files]'")
    say()
    report = steps.check(qmap)
    if has_extra("plot"):
        report_path = folder / "demo-report.html"
        report.save(report_path)
        say_report(report, report_path)
    else:
        say_report(report, None)
        say("For the report with its plots: pip install 'pyqmap[plot]'")
    return 0


def _leave_files(folder: Path, map_path: Path) -> None:
    from pyqmap._demo import tutorial

    files = map_path, steps.write_samples(folder), "-o", folder / "corrected.root"
    say(f"The map and two samples are in {folder}. Try:")
    say(f"  pyqmap apply {shlex.join(map(str, files))} --key event")
    job_path = tutorial.write(folder, steps.JOB_EVENTS)
    say("A whole analysis of jagged ROOT files, to run and to edit:")
    say(f"  pyqmap fit --job {shlex.quote(str(job_path))}")
