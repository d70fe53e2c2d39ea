"""Decide which files to correct, and have that done here or on a cluster."""

import os
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pyqmap._engine.coverage import Uncovered
from pyqmap._files import outputs
from pyqmap._files.formats import SUFFIXES, is_table
from pyqmap._files.locations import Location, check_input, expand, is_glob, local
from pyqmap._floats import with_default_floats
from pyqmap._jobs import cluster
from pyqmap._jobs.applying.correction import Correction, Tally
from pyqmap._jobs.applying.tasks import Task, tasks_in
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.progress import progress_bar
from pyqmap._jobs.record import recorded_keys
from pyqmap._jobs.schema import KEYS, check_entries, checked_argument
from pyqmap._jobs.values import FILE, NAME, SWITCH, list_of
from pyqmap._map import QuantileMap, load
from pyqmap._notices import warn
from pyqmap._waiting import ClusterFailed, WorkersDied, watching

_WORTH_A_WARNING = 0.01  # the share of the objects that the map does not cover
_FILES_TO_LOSE = 10  # in a row, to workers that die, before the others are given up too


class Done(NamedTuple):
    tally: Tally
    is_new: bool  # or else the output was there, and holds just what would be written now


Outcomes = Iterator[tuple[Task, Done | Exception]]


class Plan:
    """One call of `apply`, whose arguments it takes. To make it checks them, and writes nothing."""

    def __init__(
        self,
        qmap: Any,
        inputs: Any,
        output: Any,
        *,
        keep: Any,
        replicas: Any,
        variations: Any,
        covered: Any,
        **job_keys: Any,
    ) -> None:
        names = [name for name, key in KEYS.items() if "apply" in key.commands]
        given = {name: checked_argument(name, job_keys.get(name)) for name in names}
        self._force, self._scheduler = given["force"], given["scheduler"]
        self.qmap = _loaded(qmap)
        maps = _by_suffix(
            self.qmap,
            SWITCH.check(replicas, "`replicas`"),
            SWITCH.check(variations, "`variations`"),
        )
        check_entries(given["column"], self.qmap.inputs, "`column`")
        self._correction = Correction(
            maps | {"": self.qmap._alone()},
            self.qmap._checksum,
            Definitions.of_map(self.qmap, given["column"]),
            given["select"],
            given["key"],
            list_of(NAME).check(() if keep is None else keep, "`keep`"),
            SWITCH.check(covered, "`covered`"),
        )
        if self._scheduler and not given["key"]:  # a warning about that would stay on the workers
            self.qmap.map_events({name: [] for name in self.qmap.inputs})

        patterns = list_of(FILE).check(inputs, "`inputs`")
        if not patterns:
            raise ValueError("`inputs` is empty; name at least one file")
        locations = expand(patterns, given["encoding"])
        read = [*(own._path for own in maps.values() if own._path), *local(locations)]
        typed = FILE.check(output, "`output`")
        self.output = outputs.output_path(typed)
        if isinstance(output, Path) and not output.suffix:  # a Path cannot keep a final slash
            typed += "/"
        self.to_folder = _means_folder(typed, patterns, len(locations))
        if self.to_folder:
            self.tasks = tasks_in(self.output, locations)
            outputs.protect_inputs((task.output for task in self.tasks), read)
        else:
            if not is_table(self.output):
                raise ValueError(
                    f"{self.output} has an unknown suffix; use one of {', '.join(SUFFIXES)}, "
                    "or end a folder's name in /"
                )
            outputs.check_output(self.output, read, self._force)
            self.tasks = [Task(locations[0], self.output)]
        self.done: list[Done] = []

    def carry_out(self) -> Iterator[tuple[Location, Exception]]:
        """Correct each file, and add it to `done`. Yields each input that fails, with its error."""
        present = []
        for task in self.tasks:
            try:
                check_input(task.location)
            except (ValueError, OSError) as error:
                yield task.location, error
            else:
                present.append(task)
        if self._scheduler and present:
            outcomes = _on_cluster(self._correction, present, self._force, self._scheduler)
        else:
            outcomes = _here(self._correction, present, self._force)
        bar = progress_bar(outcomes, total=len(present), unit="file", shown=self.to_folder)
        for task, outcome in bar:
            if isinstance(outcome, Exception):
                bar.clear()
                yield task.location, outcome
            else:
                self.done.append(outcome)

    def total(self, count: str) -> int:
        """One of the counts of a `Tally`, over the files that are done."""
        return sum(getattr(done.tally, count) for done in self.done)

    @property
    def uncovered(self) -> Uncovered:
        return sum((done.tally.uncovered for done in self.done), Uncovered())

    @property
    def unused_selection(self) -> str | None:
        """The selection that the map was fitted with, if this call has none."""
        return None if self._correction.select else recorded_keys(self.qmap).get("select")

    def warn_of_findings(self) -> None:
        for note in dict.fromkeys(note for done in self.done for note in done.tally.notes):
            warn(note)
        select, objects = self._correction.select, self.total("objects")
        if select is not None and self.total("rows") and not objects:
            warn(f"`select` {select!r} keeps nothing, so no value was corrected")
        if self.uncovered.share > _WORTH_A_WARNING:
            warn(self._words_on_coverage(self.uncovered))
        for name, count in sum(
            (done.tally.as_in_sim for done in self.done), Counter[str]()
        ).items():
            is_chosen = name in self._correction.definitions.given or self.qmap._model.inverted
            if count == objects and not is_chosen:
                warn(
                    f"every object has the one value of {name!r} that the map's simulation had, "
                    f"but the correction follows the data's {name!r}; say which value of the data "
                    f"these events stand for, with `column={{{name!r}: ...}}`"
                )

    def _words_on_coverage(self, found: Uncovered) -> str:
        causes = ", ".join(
            f"{found.by_input[name] / found.events:.1%} in {self.qmap._coverage.describe(name)}"
            for name in found.chief_inputs
        )
        words = (
            f"{found.share:.1%} of the objects lie outside the map's ranges, and are corrected by "
            f"extrapolation: {causes}"
        )
        if self.unused_selection:
            words += f"; the map was fitted with the selection {self.unused_selection!r}"
        return words if self._correction.covered else f"{words}; `covered=True` marks them"


def _loaded(qmap: object) -> QuantileMap:
    if isinstance(qmap, QuantileMap):
        return qmap
    if not isinstance(qmap, str | os.PathLike):
        raise TypeError(f"qmap is {qmap!r:.80}; use a map, or the path of one")
    return load(qmap)


def _by_suffix(qmap: QuantileMap, replicas: bool, variations: bool) -> dict[str, QuantileMap]:
    """The maps to apply, each under the text that ends the names of its columns."""
    maps = {"": qmap}
    if replicas:
        maps |= {f"_{index:02}": own for index, own in enumerate(qmap._find_replicas())}
    if variations:
        if not qmap.variations:
            raise ValueError("the map holds no variations; fit it again, or leave out `variations`")
        maps |= {f"_{name}": own for name, own in qmap.variations.items()}
    return maps


def _means_folder(typed: str, patterns: Sequence[str], n_inputs: int) -> bool:
    output = outputs.output_path(typed)
    if output.is_dir() or typed.endswith(("/", os.sep)):
        return True
    like_a_file = output.exists() or is_table(output)
    if n_inputs > 1 and like_a_file:
        raise ValueError(f"{output} names a file, but there are {n_inputs} inputs; name a folder")
    return not like_a_file and (len(patterns) > 1 or any(map(is_glob, patterns)))


def _do(correction: Correction, task: Task, force: bool, bar: Any = None) -> Done:
    """An output that is there but is not this call's is refused, and never passed off as it."""

    def advance(rows: int, total: int | None) -> None:
        if bar is not None:
            bar.total = total
            bar.update(rows)

    if task.output.exists() and not force:
        if tally := correction.has_written(*task):
            return Done(tally, is_new=False)
        raise ValueError(
            f"{task.output} exists, but from another map, input or options, or it is not whole; "
            "use `force=True` to replace it"
        )
    task.output.parent.mkdir(parents=True, exist_ok=True)
    return Done(correction.write(*task, force, advance), is_new=True)


def _here(correction: Correction, tasks: list[Task], force: bool) -> Outcomes:
    for task in tasks:
        outcome: Done | Exception
        with progress_bar(unit="row", unit_scale=True) as bar:
            try:
                outcome = _do(correction, task, force, bar)
            except Exception as error:  # whatever is wrong with one file, the others are done
                outcome = error
        yield task, outcome


def _on_cluster(correction: Correction, tasks: list[Task], force: bool, address: str) -> Outcomes:
    """A failure of the cluster is given once, as the outcome of the first file that it cost."""
    left, deaths_in_a_row = dict(enumerate(tasks)), 0
    failure: ClusterFailed | None = None
    with cluster.connected(address) as client:
        try:
            for number, outcome in _as_completed(correction, tasks, force, client):
                if isinstance(outcome, WorkersDied):
                    failure, deaths_in_a_row = outcome, deaths_in_a_row + 1
                    if deaths_in_a_row == _FILES_TO_LOSE:
                        break
                else:
                    deaths_in_a_row = 0
                    yield left.pop(number), outcome
        except ClusterFailed as error:
            failure = error
    if failure is not None:
        first, *others = left.values()
        if others:
            failure.args = (f"{failure}. In all, {len(left)} files are not done",)
        yield first, failure


def _as_completed(
    correction: Correction, tasks: list[Task], force: bool, client: Any
) -> Iterator[tuple[int, Done | Exception]]:
    """The number of each task, with its outcome. Raises if the cluster can do none any more."""
    from distributed import as_completed

    with watching(client) as watch:
        # As a task's result, the map travels once to each worker and survives the loss of one.
        shared = client.submit(pickle.loads, pickle.dumps(replace(correction, threads=1)))
        numbers = {}
        for number, task in enumerate(tasks):  # the workers have another working directory
            there = pickle.dumps(Task(task.location.absolute(), task.output.absolute()))
            numbers[client.submit(_do_there, shared, there, force, pure=False)] = number
        completed = as_completed(numbers, loop=client.loop)
        for _ in tasks:
            future = watch.result(completed.__next__)
            outcome: Done | Exception
            try:
                outcome = watch.result(future.result)
            except Exception as error:
                if isinstance(error, ClusterFailed) and not isinstance(error, WorkersDied):
                    raise
                outcome = error
            yield numbers.pop(future), outcome


@with_default_floats
def _do_there(correction: Correction, task: bytes, force: bool) -> Done:
    return _do(correction, pickle.loads(task), force)
