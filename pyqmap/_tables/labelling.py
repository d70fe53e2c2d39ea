"""Find which of a fit's controls are categories, and with which labels, in a pass of its own."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._model import Control, resolved_control
from pyqmap._model.limits import MAX_LABELS
from pyqmap._shards import Shards, Sums, added
from pyqmap._tables.categories import Codebooks, codebooks_of, coded, listed, usable_rows
from pyqmap._tables.text import Text

# The usable rows of one control in one sample, by label. Rows of numbers count under `None`.
_Census = Counter[str | None]


def with_categories(
    controls: Sequence[Control], samples: Mapping[str, Shards]
) -> tuple[tuple[Control, ...], dict[str, Shards]]:
    """The controls with the labels of the usable rows, and the samples with codes for those."""
    names = [control.name for control in controls]
    censuses: list[dict[str, _Census]] = [{} for _ in controls]
    if any(shards.read_labels for shards in samples.values()):
        for side, shards in samples.items():
            reading = replace(shards, read=shards.read_labels or shards.read)
            sums = reading.total(partial(_of_shard, names), lambda _: None)
            for of_control, census in zip(censuses, sums, strict=False):
                of_control[side] = census
    controls = tuple(map(_labelled, controls, censuses))
    if not any(shards.read_labels for shards in samples.values()):
        return controls, dict(samples)
    codebooks = codebooks_of(controls)
    return controls, {
        side: replace(shards, read=partial(_coded_pieces, shards.read, codebooks))
        for side, shards in samples.items()
    }


def _of_shard(names: Sequence[str], number: int, pieces: Iterator[Any]) -> Sums:
    sums: Sums = []
    for columns, weights in pieces:
        usable = usable_rows(columns, weights)
        sums = added([sums, [_census(columns[name], usable) for name in names]])
        for name, census in zip(names, sums, strict=True):
            _check_count(name, len(census))
    return sums


def _census(column: Any, usable: Any) -> _Census:
    if isinstance(column, Text):
        rows: Text = column[usable]
        return rows.counts()
    return Counter({None: int(usable.sum())} if usable.any() else {})


def _labelled(control: Control, censuses: Mapping[str, _Census]) -> Control:
    name = control.name
    labels = sorted({own for census in censuses.values() for own in census if own is not None})
    if not labels:  # It may have had some in the map that it comes from.
        return control if control.labels is None else Control(name, period=None)
    for side, census in censuses.items():
        if None in census:
            raise TypeError(
                f"the control {name!r} holds numbers in {side}, but elsewhere text such as "
                f"{labels[0]!r:.60}; convert all of it to text, as with astype(str)"
            )
    if isinstance(control.period, float):
        raise ValueError(f"the control {name!r} holds text, which has no period; leave that out")
    _check_count(name, len(labels))
    if len(censuses) == 2 and all(censuses.values()):
        _compare(name, censuses)
    return resolved_control(name, labels=tuple(labels))


def _compare(name: str, censuses: Mapping[str, _Census]) -> None:
    """A simulation with one label stands for all of the data's, so it need not share any."""
    if len(censuses["sim"]) == 1:
        return
    if censuses["sim"].keys().isdisjoint(censuses["data"]):
        sim, data = (listed(sorted(map(str, censuses[side]))) for side in ("sim", "data"))
        raise ValueError(
            f"the control {name!r} is {sim} in sim and {data} in data, which share no label; "
            "spell them alike, or leave it out of x"
        )


def _check_count(name: str, count: int) -> None:
    if count > MAX_LABELS:
        raise ValueError(
            f"the control {name!r} has more than {MAX_LABELS:,} labels, which is the limit; "
            "merge the rare ones, or if they are numbers, convert them"
        )


def _coded_pieces(
    read: Callable[[Any], Iterable[Any]], codebooks: Codebooks, item: Any
) -> Iterator[Any]:
    for columns, weights in read(item):
        columns = coded(columns, weights, codebooks)
        # Text without a usable row is no category. The fit then says why it has no rows.
        yield {name: _without_text(column) for name, column in columns.items()}, weights


def _without_text(column: Any) -> Any:
    if not isinstance(column, Text):
        return column
    return column.looked_up(np.array([np.nan if own is None else 0.0 for own in column.labels]))
