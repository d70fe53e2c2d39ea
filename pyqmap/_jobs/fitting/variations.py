"""The variations of a job that need a fit: check their samples first, and fit them last.

Each is the fit of the job with the variation's keys. It keeps the map's hold-out, its labels, and
what the map found of each input's kind, so that it differs from the map only by what was varied.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import pyqmap
from pyqmap._jobs.fitting.sides import JobSide
from pyqmap._jobs.schema import JobKeys, varied
from pyqmap._map import QuantileMap
from pyqmap._model import Control, Target
from pyqmap._model.limits import MAX_ATOMS
from pyqmap._notices import warn
from pyqmap._shards import Shards
from pyqmap._tables.categories import listed
from pyqmap._tables.labelling import with_categories
from pyqmap._tables.text import Text
from pyqmap._threads import resolve_threads
from pyqmap._training.rows.tables import common_ranges, training_tables
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import using_threads

Labels = Mapping[str, Sequence[str]]  # of each category


class FittedVariation:
    """To make one lists its files, and opens none."""

    def __init__(self, name: str, job: JobKeys, sides: Sequence[JobSide]) -> None:
        """`job` and `sides` are the map's."""
        self.name, self._job, self._maps_sides = name, varied(job, name), sides
        with self._naming():
            self.sides = [side.varied(self._job) for side in sides]
            for side, of_map in zip(self.sides, sides, strict=True):
                if _are_weighted(of_map) and not _are_weighted(side):
                    warn(
                        f"its {side.name} has no weights, though the job's has; give its samples a "
                        "weight, which may be 1"
                    )

    def check(self, labels: Labels, client: Any) -> None:
        """Refuse what its fit would refuse of its samples. `labels` are the map's."""
        with self._naming():
            with _without_warnings(), self._samples(client) as samples:
                found = _checked_labels(self._job, samples)
            for name, of_map in labels.items():
                if others := sorted(set(found[name]).difference(of_map)):
                    raise ValueError(
                        f"its {name!r} is {listed(others)} in some rows, but the map's labels are "
                        f"{listed(of_map)}; spell them alike, or leave those rows out"
                    )
                if lacking := sorted(set(of_map).difference(found[name])):
                    warn(
                        f"it has no rows where {name!r} is {listed(lacking)}, and so corrects such "
                        "events by what it learns from the others"
                    )

    def fit(self, qmap: QuantileMap, arguments: Mapping[str, Any], client: Any) -> QuantileMap:
        """`qmap` is the job's map, and `arguments` are those of its fit, but for the samples."""
        labels = {own.name: own.labels for own in qmap.controls if own.labels}
        with self._naming(), self._samples(client) as samples:
            if labels:
                read = partial(_with_every_label, samples["data"].read_labels, qmap.inputs, labels)
                samples["data"] = replace(samples["data"], read_labels=read)
            arguments = {**arguments, **samples, "seed": self._job.seed}
            found = pyqmap.fit(**arguments)
            # To give a setting is not quite the same as to find it, so only a difference is given.
            kept: dict[str, Any] = {
                "x": list(map(_kept_control, arguments["x"], qmap.controls, found.controls)),
                "y": list(map(_kept_target, arguments["y"], qmap.targets, found.targets)),
            }
            if any(kept[name] != arguments[name] for name in kept):
                return pyqmap.fit(**arguments | kept)
            return found

    @contextmanager
    def _samples(self, client: Any) -> Iterator[dict[str, Shards]]:
        """Its rows, which are in memory only meanwhile, since a job may have many variations."""
        own = [side for side in self.sides if side not in self._maps_sides]
        for side in own:
            side.scan(client)
            side.settle(self._maps_sides[0].categories, client)
        yield _to_fit(self._job, self.sides)
        for side in own:
            side.release()

    @contextmanager
    def _naming(self) -> Iterator[None]:
        """Put its name before each error and warning, which would else seem to be the map's."""
        title = f"variation {self.name!r}"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except (ValueError, TypeError) as error:
                error.args = (f"{title}: {error}",)
                raise
        for own in caught:
            warn(f"{title}: {own.message}")


def variations_of(job: JobKeys, sides: Sequence[JobSide]) -> list[FittedVariation]:
    """Those that are no mere `strength`."""
    names = [name for name, keys in job.variation.items() if "strength" not in keys]
    return [FittedVariation(name, job, sides) for name in names]


def check_all(
    variations: Sequence[FittedVariation], job: JobKeys, sides: Sequence[JobSide], client: Any
) -> None:
    """The map's `sides` have been scanned. They come first, or a variation would get the blame."""
    if not variations:
        return
    with _without_warnings():
        labels = _checked_labels(job, _to_fit(job, sides))
    for variation in variations:
        variation.check(labels, client)


def _to_fit(job: JobKeys, sides: Sequence[JobSide]) -> dict[str, Shards]:
    return {side.name: side.to_fit(with_held=job.refit) for side in sides}


def _are_weighted(side: JobSide) -> bool:
    return any(sample.weight is not None for sample, _ in side.samples)


@contextmanager
def _without_warnings() -> Iterator[None]:
    """For a trial of what the fit will do again, and warn of then."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def _checked_labels(job: JobKeys, samples: Mapping[str, Shards]) -> Labels:
    """The first steps of a fit, which refuse too few rows, bad weights and controls apart."""
    controls, samples = with_categories(list(map(Control, job.x)), samples)
    with using_threads(resolve_threads(None)):
        tables = training_tables(samples, job.x, True, Run(0), stacklevel=1)
    lines = [own.name for own in controls if not own.labels and own.name not in job.period]
    common_ranges(tables, lines)
    return {own.name: own.labels for own in controls if own.labels}


def _with_every_label(read: Any, inputs: Sequence[str], labels: Labels, item: Any) -> Iterator[Any]:
    """For the pass that finds a fit's labels: a shard's rows, and one more for each label."""
    yield from read(item)
    rows = np.arange(max(map(len, labels.values())))
    texts = {name: Text(rows % len(own), own) for name, own in labels.items()}
    yield dict.fromkeys(inputs, rows) | texts, None


def _kept_control(given: Control, of_map: Control, found: Control) -> Control:
    return given if found.period == of_map.period else Control(given.name, period=of_map.period)


def _kept_target(given: Target, of_map: Target, found: Target) -> Target:
    """`given`, with the map's value of each setting for which the variation `found` another.

    It may have further atoms, such as a sentinel of another simulation.
    """
    kept = {
        setting: getattr(of_map, setting)
        for setting in ("bounds", "step", "period", "relative_to")
        if getattr(found, setting) != getattr(of_map, setting)
    }
    if not set(of_map.atoms) <= set(found.atoms):
        kept["atoms"] = list(dict.fromkeys([*of_map.atoms, *found.atoms]))[:MAX_ATOMS]
    return replace(given, **kept)
