"""``pyqmap apply``: decide which files to correct, and have that done here or on a cluster."""

import hashlib
import os
import pickle
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pyqmap
from pyqmap._cli import messages, paths
from pyqmap._cli.arguments import input_columns
from pyqmap._cli.correction import Correction
from pyqmap._cli.paths import Location
from pyqmap._extras import require_extra


class Job(NamedTuple):
    location: Location
    output: Path


Outcomes = Iterator[tuple[Job, int | BaseException]]  # the rows written, or what went wrong


def run(options: Namespace) -> int:
    correction = _correction(options)
    locations = list(dict.fromkeys(chain.from_iterable(map(paths.expand, options.inputs))))
    inputs = [options.map, *(location.path for location in locations)]
    output = Path(options.output)
    to_folder = _means_folder(options, len(locations))
    if to_folder:
        jobs = _jobs_in(output, locations)
        paths.protect_inputs((job.output for job in jobs), inputs)
    else:
        paths.suffix_of(output)
        paths.check_output(output, inputs, options.force)
        jobs = [Job(locations[0], output)]

    statuses, missing = [], []
    for job in jobs:
        try:
            paths.check_input(job.location.path)
            if options.force or not _is_done(job, correction):
                missing.append(job)
        except messages.EXPECTED as error:
            statuses.append(messages.report(error))
    skipped = len(jobs) - len(missing) - len(statuses)

    written = []
    with _exiting_on_signals():
        if options.scheduler and missing:
            outcomes = _on_cluster(correction, missing, options.scheduler)
        else:
            outcomes = _here(correction, missing)
        bar = messages.progress_bar(outcomes, total=len(missing), unit="file", shown=to_folder)
        for job, outcome in bar:
            if isinstance(outcome, int):
                written.append(outcome)
            else:
                bar.clear()
                statuses.append(messages.report(outcome, str(job.location)))

    if to_folder:
        messages.say(
            f"{output}: {len(written)} of {len(jobs)} files written ({sum(written):,} rows), "
            f"{skipped} done before, {len(statuses)} failed"
        )
    elif written:
        messages.say(f"{output}: {written[0]:,} rows written")
    return max(statuses, default=0)


def _correction(options: Namespace) -> Correction:
    qmap = pyqmap.load(options.map)
    with options.map.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    columns = input_columns(options.column, qmap.inputs)
    if options.scheduler and not options.key:  # a warning about that would stay on the workers
        qmap.map_events({name: [] for name in qmap.inputs})
    return Correction(qmap, checksum, columns, tuple(options.key), tuple(options.keep))


def _means_folder(options: Namespace, n_inputs: int) -> bool:
    output = Path(options.output)
    if output.is_dir() or options.output.endswith(("/", os.sep)):
        return True
    like_a_file = output.exists() or output.suffix.lower() in paths.SUFFIXES
    if n_inputs > 1 and like_a_file:
        raise ValueError(f"{output} names a file, but there are {n_inputs} inputs; name a folder")
    return not like_a_file and (n_inputs > 1 or any(map(paths.is_glob, options.inputs)))


def _jobs_in(folder: Path, locations: list[Location]) -> list[Job]:
    """Outputs take their inputs' names and, if those repeat, their subfolders too."""
    sources = [Path(os.path.abspath(location.path)) for location in locations]
    names = [Path(source.name) for source in sources]
    if len(set(names)) < len(names):
        common = os.path.commonpath([source.parent for source in sources])
        names = [source.relative_to(common) for source in sources]
    jobs: dict[Path, Job] = {}
    for location, name in zip(locations, names, strict=True):
        if name in jobs:
            raise ValueError(
                f"{jobs[name].location} and {location} would both be written to {folder / name}; "
                "give each its own command and output"
            )
        jobs[name] = Job(location, folder / name)
    return list(jobs.values())


def _is_done(job: Job, correction: Correction) -> bool:
    """An output that is there but is not this command's is refused, and never passed off as it."""
    if job.output.exists() and not correction.has_written(*job):
        raise ValueError(
            f"{job.output} exists, but from another map, input or options; "
            "use --force to replace it"
        )
    return job.output.exists()


def _write(correction: Correction, job: Job, bar: Any = None) -> int:
    def advance(rows: int, total: int | None) -> None:
        if bar is not None:
            bar.total = total
            bar.update(rows)

    job.output.parent.mkdir(parents=True, exist_ok=True)
    return correction.write(job.location, job.output, advance)


def _here(correction: Correction, jobs: list[Job]) -> Outcomes:
    for job in jobs:
        outcome: int | Exception
        with messages.progress_bar(unit="row", unit_scale=True) as bar:
            try:
                outcome = _write(correction, job, bar)
            except Exception as error:  # whatever is wrong with one file, the others are done
                outcome = error
        yield job, outcome


def _on_cluster(correction: Correction, jobs: list[Job], address: str) -> Outcomes:
    require_extra("dask", "--scheduler")
    from distributed import Client, as_completed

    with Client(address, set_as_default=False) as client:
        # As a task's result, the map travels once to each worker and survives the loss of one.
        shared = client.submit(pickle.loads, pickle.dumps(replace(correction, threads=1)))
        futures = {
            client.submit(_write_there, shared, *_absolute(job), pure=False): job for job in jobs
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except Exception as error:
                yield futures[future], error


def _absolute(job: Job) -> tuple[Path, str | None, Path]:
    """The workers have another working directory."""
    return job.location.path.absolute(), job.location.tree, job.output.absolute()


def _write_there(correction: Correction, path: Path, tree: str | None, output: Path) -> int:
    return _write(correction, Job(Location(path, tree), output))


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Make a batch system's SIGTERM, or a hang-up, unwind like Ctrl-C and so clean up."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    ours = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        ours = []
    for number in ours:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
