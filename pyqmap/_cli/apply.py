"""``pyqmap apply``: decide which files to correct, and have that done here or on a cluster."""

import hashlib
import os
import pickle
import signal
import sys
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap._cli import cluster, job_file, messages, paths, replicas
from pyqmap._cli.arguments import assignments
from pyqmap._cli.correction import Correction, Counts
from pyqmap._cli.inputs import Definitions
from pyqmap._cli.outputs import Task, tasks_in

Done = tuple[Counts, bool]  # and whether the output was written now
Outcomes = Iterator[tuple[Task, Done | BaseException]]

_WORTH_A_WARNING = 0.01  # the share of the objects outside the map's ranges


def run(options: Namespace) -> int:
    correction, map_paths = _correction(options)
    locations = paths.expand(options.inputs, options.encoding)
    inputs = [*map_paths, *paths.local(locations)]
    output = paths.output_path(options.output)
    to_folder = _means_folder(options, len(locations))
    if to_folder:
        tasks = tasks_in(output, locations)
        paths.protect_inputs((task.output for task in tasks), inputs)
    else:
        paths.suffix_of(output)
        paths.check_output(output, inputs, options.force)
        tasks = [Task(locations[0], output)]

    statuses, present = [], []
    for task in tasks:
        try:
            paths.check_input(task.location)
            present.append(task)
        except messages.EXPECTED as error:
            statuses.append(messages.report(error))

    done: list[Done] = []
    with _exiting_on_signals():
        if options.scheduler and present:
            outcomes = _on_cluster(correction, present, options.force, options.scheduler)
        else:
            outcomes = _here(correction, present, options.force)
        bar = messages.progress_bar(outcomes, total=len(present), unit="file", shown=to_folder)
        for task, outcome in bar:
            if isinstance(outcome, BaseException):
                bar.clear()
                statuses.append(messages.report(outcome, str(task.location)))
            else:
                done.append(outcome)

    written = [counts.rows for counts, is_new in done if is_new]
    if to_folder:
        messages.say(
            f"{output}: {len(written)} of {len(tasks)} files written ({sum(written):,} rows), "
            f"{len(done) - len(written)} done before, {len(statuses)} failed"
        )
    elif done:
        messages.say(f"{output}: {done[0][0].rows:,} rows written")
    if done:
        _say_counts(correction, [counts for counts, _ in done])
    return max(statuses, default=0)


def _say_counts(correction: Correction, files: Sequence[Counts]) -> None:
    for note in (note for counts in files for note in counts.notes):
        messages.warn(note)
    objects, outside = sum(c.objects for c in files), sum(c.outside for c in files)
    if correction.select is not None and not objects and any(c.rows for c in files):
        messages.warn(f"--select {correction.select!r} keeps nothing, so no value was corrected")
    if not (ranges := correction.maps[0].ranges):
        return
    messages.say(f"{outside:,} of the {objects:,} corrected objects lie outside the map's ranges")
    if outside > _WORTH_A_WARNING * objects:
        by_control = sum((counts.by_control for counts in files), Counter[str]())
        controls = ", ".join(
            f"{count / objects:.1%} in {name} ({ranges[name][0]:.4g} to {ranges[name][1]:.4g})"
            for name, count in by_control.most_common(3)
        )
        fitted_on = job_file.of_map(correction.maps[0]).get("select")
        messages.warn(
            f"{outside / objects:.1%} of the objects lie outside the map's ranges, where its "
            f"correction is a guess: {controls}; leave them unchanged with --select"
            + (f", as the fit's {fitted_on!r}" if fitted_on and not correction.select else "")
        )


def _correction(options: Namespace) -> tuple[Correction, list[Path]]:
    qmap, digest = pyqmap.load(options.map), hashlib.sha256()
    maps = {options.map: qmap} | (replicas.load(options.map, qmap) if options.replicas else {})
    for path in maps:
        digest.update(path.read_bytes())
    given = assignments("--column", options.column, qmap.inputs)
    definitions = Definitions.of_map(qmap, given)
    if options.scheduler and not options.key:  # a warning about that would stay on the workers
        qmap.map_events({name: [] for name in qmap.inputs})
    lists = tuple(options.key), tuple(options.keep)
    correction = Correction(
        [*maps.values()], digest.hexdigest(), definitions, options.select, *lists
    )
    return correction, list(maps)


def _means_folder(options: Namespace, n_inputs: int) -> bool:
    output = Path(options.output)
    if output.is_dir() or options.output.endswith(("/", os.sep)):
        return True
    like_a_file = output.exists() or paths.is_table(output)
    if n_inputs > 1 and like_a_file:
        raise ValueError(f"{output} names a file, but there are {n_inputs} inputs; name a folder")
    return not like_a_file and (len(options.inputs) > 1 or any(map(paths.is_glob, options.inputs)))


def _do(correction: Correction, task: Task, force: bool, bar: Any = None) -> Done:
    """An output that is there but is not this command's is refused, and never passed off as it."""

    def advance(rows: int, total: int | None) -> None:
        if bar is not None:
            bar.total = total
            bar.update(rows)

    if task.output.exists() and not force:
        if counts := correction.has_written(*task):
            return counts, False
        raise ValueError(
            f"{task.output} exists, but from another map, input or options, or it is not whole; "
            "use --force to replace it"
        )
    task.output.parent.mkdir(parents=True, exist_ok=True)
    return correction.write(*task, force, advance), True


def _here(correction: Correction, tasks: list[Task], force: bool) -> Outcomes:
    for task in tasks:
        outcome: Done | Exception
        with messages.progress_bar(unit="row", unit_scale=True) as bar:
            try:
                outcome = _do(correction, task, force, bar)
            except Exception as error:  # whatever is wrong with one file, the others are done
                outcome = error
        yield task, outcome


def _on_cluster(correction: Correction, tasks: list[Task], force: bool, address: str) -> Outcomes:
    with cluster.connected(address) as client:
        from distributed import as_completed

        # As a task's result, the map travels once to each worker and survives the loss of one.
        shared = client.submit(pickle.loads, pickle.dumps(replace(correction, threads=1)))
        futures = {}
        for task in tasks:  # the workers have another working directory
            there = pickle.dumps(Task(task.location.absolute(), task.output.absolute()))
            futures[client.submit(_do_there, shared, there, force, pure=False)] = task
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except Exception as error:
                yield futures[future], error


def _do_there(correction: Correction, task: bytes, force: bool) -> Done:
    return _do(correction, pickle.loads(task), force)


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
